# The build runs this folder, so that the code which usual policies need is saved compiled.
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: warm-up
spec:
  rules:
    - name: loop
      match: { any: [{ resources: { kinds: [Pod], operations: [CREATE] } }] }
      preconditions:
        all:
          - { key: "{{ request.operation || 'none' }}", operator: NotEquals, value: DELETE }
      validate:
        message: '{{ request.name }}'
        foreach:
          - list: request.object.spec.[containers, initContainers][]
            deny:
              conditions:
                any:
                  - { key: '{{ element.ports[].keys(@)[] || `[]` }}', operator: AnyNotIn, value: [name] }
                  - { key: '{{ length(element.name) }}', operator: GreaterThan, value: 0 }
    - name: alternatives
      match: { any: [{ resources: { kinds: [Pod] } }] }
      validate:
        anyPattern:
          - spec: { =(volumes): [{ X(hostPath): 'null' }], priority: '>0 | 1Gi' }
          - metadata: { =(annotations): { =(team/*): '?*' } }
    - name: registry
      match: { any: [{ resources: { kinds: [Pod] } }] }
      mutate:
        foreach:
          - list: request.object.spec.containers[]
            patchStrategicMerge:
              spec:
                containers:
                  - name: '{{ element.name }}'
                    image: "{{ regex_replace_all('^([a-z]+/)?(.*)$', '{{ element.image }}', 'mirror/$2') }}"
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: patches
  annotations:
    policies.kyverno.io/description: >-
      Folded
      text.
spec:
  rules:
    - name: label
      match:
        any:
          - resources:
              kinds:
                - Pod
      mutate:
        patchesJson6902: |-
          - op: add
            path: /metadata/labels/seen
            value: 'true'
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: standard
spec:
  rules:
    - name: restricted
      match: { any: [{ resources: { kinds: [Pod] } }] }
      validate:
        podSecurity:
          level: restricted
          version: latest
          exclude: [{ controlName: Seccomp, images: ['shop/*'] }]
