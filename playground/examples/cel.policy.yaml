apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata:
  name: required-labels
spec:
  validationActions: [Deny]
  matchConstraints:
    resourceRules:
      - apiGroups: ['']
        apiVersions: [v1]
        resources: [pods]
        operations: [CREATE, UPDATE]
  variables:
    - name: missing
      expression: >-
        ['team', 'tier'].filter(key,
          !(key in object.metadata.?labels.orValue({})))
  validations:
    - expression: size(variables.missing) == 0
      messageExpression: >-
        'Missing labels: ' + variables.missing.join(', ')
