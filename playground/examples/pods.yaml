apiVersion: v1
kind: Pod
metadata:
  name: checkout
  namespace: shop
  labels: { tier: web }
spec:
  containers:
    - name: app
      image: nginx:latest
---
apiVersion: v1
kind: Pod
metadata:
  name: catalog
  namespace: shop
  labels: { tier: web, team: search }
spec:
  containers:
    - name: app
      image: nginx:1.27
