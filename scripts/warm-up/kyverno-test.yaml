apiVersion: cli.kyverno.io/v1alpha1
kind: Test
metadata:
  name: warm-up
policies: [classic.yaml, cel.yaml, ../../examples/policies]
resources: [../../examples/manifests]
results:
  - { policy: expressions, rule: ports, kind: Pod, resources: [api], result: pass }
  - { policy: pinned-images, rule: no-latest, kind: Pod, resources: [shop/debug], result: fail }
