apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: pinned-images
spec:
  rules:
    - name: no-latest
      match:
        any:
          - resources: { kinds: [Pod] }
      preconditions:
        all:
          - key: '{{ request.namespace }}'
            operator: NotEquals
            value: sandbox
      validate:
        failureAction: Enforce
        message: Give each image a version other than latest.
        pattern:
          spec:
            containers:
              - image: '*:* & !*:latest'
