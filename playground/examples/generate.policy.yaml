# See the Changes tab.
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: isolate-namespaces
spec:
  rules:
    - name: deny-ingress
      match:
        any:
          - resources:
              kinds: [Namespace]
      generate:
        apiVersion: networking.k8s.io/v1
        kind: NetworkPolicy
        name: deny-ingress
        namespace: '{{ request.object.metadata.name }}'
        synchronize: true
        data:
          spec:
            podSelector: {}
            policyTypes: [Ingress]
