{{- if .Values.podDisruptionBudget.enabled }}
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "thyra.metadata" (list . "") }}
spec:
  selector:
    matchLabels:
      {{- include "thyra.labels" . | nindent 6 }}
  {{- with .Values.podDisruptionBudget.minAvailable }}
  minAvailable: {{ toJson . }}
  {{- else }}
  maxUnavailable: {{ .Values.podDisruptionBudget.maxUnavailable | default 1 | toJson }}
  {{- end }}
  unhealthyPodEvictionPolicy: AlwaysAllow
{{- end }}
