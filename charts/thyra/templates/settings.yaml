{{- with .Values.settings }}
apiVersion: v1
kind: ConfigMap
{{ include "thyra.metadata" (list $ "") }}
data:
  {{- range $key, $value := . }}
  {{ quote $key }}: {{ ternary $value (toJson $value) (kindIs "string" $value) | toJson }}
  {{- end }}
{{- end }}
