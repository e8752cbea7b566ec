# Both rules load, and neither checks anything.
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: two-mistakes
spec:
  rules:
    - name: no-latest
      match:
        any:
          - resources:
              kinds: [Pod]
      validate:
        pattern:
          spec:
            containers:
              - =(imag): '!*:latest'
    - name: has-team
      match:
        any:
          - resources:
              kinds: [Pods]
      validate:
        pattern:
          metadata:
            labels:
              team: '?*'
