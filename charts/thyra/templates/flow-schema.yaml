{{- if (.Values.flowSchema).enabled }}
{{- $name := include "thyra.name" . }}
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
{{ include "thyra.clusterMetadata" (list . "") }}
spec:
  {{- with .Values.flowSchema.priorityLevel }}
  {{- toYaml . | nindent 2 }}
  {{- else }}
  type: Limited
  limited:
    nominalConcurrencyShares: 30
    limitResponse: {type: Queue, queuing: {queues: 64, handSize: 8, queueLengthLimit: 50}}
  {{- end }}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
{{ include "thyra.clusterMetadata" (list . "") }}
spec:
  # The built-in schema for service accounts has 9000, and the lowest number wins.
  matchingPrecedence: 1000
  priorityLevelConfiguration: {name: {{ quote $name }}}
  distinguisherMethod: {type: ByNamespace}
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount: {name: {{ quote $name }}, namespace: {{ quote .Release.Namespace }}}
      resourceRules:
        - {apiGroups: ["*"], resources: ["*"], verbs: ["*"], namespaces: ["*"], clusterScope: true}
      nonResourceRules:
        - {nonResourceURLs: ["*"], verbs: ["*"]}
{{- end }}
