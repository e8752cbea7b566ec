# Written for Pods, and applied to Deployments too. See the Changes tab.
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: safe-defaults
spec:
  rules:
    - name: harden
      match:
        any:
          - resources:
              kinds: [Pod]
      mutate:
        patchStrategicMerge:
          spec:
            +(automountServiceAccountToken): false
            containers:
              - (name): '*'
                securityContext:
                  +(allowPrivilegeEscalation): false
                resources:
                  limits:
                    +(memory): 256Mi
