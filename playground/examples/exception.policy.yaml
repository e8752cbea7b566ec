apiVersion: kyverno.io/v2
kind: PolicyException
metadata:
  name: checkout-is-moving
  namespace: thyra
spec:
  exceptions:
    - policyName: require-team
      ruleNames: [has-team]
  match:
    any:
      - resources:
          kinds: [Pod]
          names: [checkout]
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: require-team
spec:
  rules:
    - name: has-team
      match:
        any:
          - resources:
              kinds: [Pod]
      validate:
        failureAction: Enforce
        message: Name the team that owns this Pod.
        pattern:
          metadata:
            labels:
              team: '?*'
