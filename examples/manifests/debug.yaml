apiVersion: v1
kind: Pod
metadata:
  name: debug
  namespace: shop
spec:
  containers:
    - name: shell
      image: busybox:latest
  volumes:
    - name: root
      hostPath:
        path: /
