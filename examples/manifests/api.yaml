apiVersion: v1
kind: Pod
metadata:
  name: api
  namespace: shop
spec:
  containers:
    - name: api
      image: shop/api:2.4.1
      resources:
        limits:
          memory: 1Gi
