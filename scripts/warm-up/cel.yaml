apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: expressions
spec:
  rules:
    - name: ports
      match: { any: [{ resources: { kinds: [Pod], operations: [CREATE, UPDATE] } }] }
      validate:
        cel:
          variables:
            - name: all
              expression: 'object.spec.containers + (has(object.spec.initContainers) ? object.spec.initContainers : [])'
          expressions:
            - expression: >-
                variables.all.all(each, each.?ports.orValue([]).all(port, !has(port.name) || port.name in ['http']))
            - expression: "!variables.all.exists(each, each.image.endsWith(':latest') && size(each.name) != 0)"
              messageExpression: "'not ' + object.metadata.name"
