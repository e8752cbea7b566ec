# Other manifests, in either editor, answer lookups.
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: known-teams
spec:
  rules:
    - name: team-is-listed
      match:
        any:
          - resources:
              kinds: [Pod]
      context:
        - name: teams
          configMap: { name: teams, namespace: platform }
      validate:
        failureAction: Enforce
        message: The label team must be one of {{ teams.data.names }}.
        deny:
          conditions:
            all:
              - key: "{{ request.object.metadata.labels.team || '' }}"
                operator: AnyNotIn
                value: "{{ split(teams.data.names, ',') }}"
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: teams
  namespace: platform
data:
  names: payments,search
