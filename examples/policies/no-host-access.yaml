apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata:
  name: no-host-access
spec:
  validationActions: [Deny]
  matchConstraints:
    resourceRules:
      - apiGroups: ['']
        apiVersions: [v1]
        resources: [pods]
        operations: [CREATE, UPDATE]
  validations:
    - expression: object.spec.?volumes.orValue([]).all(volume, !has(volume.hostPath))
      message: Volumes may not come from the node.
