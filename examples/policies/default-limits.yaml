apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: default-limits
spec:
  rules:
    - name: memory
      match:
        any:
          - resources:
              kinds: [Pod]
      mutate:
        patchStrategicMerge:
          spec:
            containers:
              - (name): '*'
                resources:
                  limits:
                    +(memory): 256Mi
