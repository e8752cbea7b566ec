{{- with .Values.networkPolicy }}
{{- if .enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "thyra.metadata" (list $ "") }}
spec:
  podSelector:
    matchLabels:
      {{- include "thyra.labels" $ | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{protocol: TCP, port: {{ ($.Values.ports).webhook | default 9443 }}}]
      {{- with .webhookFrom }}
      {{- /* Replicas ask each other whether they are ready. */}}
      from: {{ append . (dict "podSelector" (dict "matchLabels" (include "thyra.labels" $ | fromYaml))) | toJson }}
      {{- end }}
    - ports: [{protocol: TCP, port: {{ ($.Values.ports).metrics | default 8000 }}}]
      {{- with .metricsFrom }}
      from: {{ toJson . }}
      {{- end }}
{{- end }}
{{- end }}
