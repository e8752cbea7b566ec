apiVersion: v1
kind: Service
{{ include "thyra.metadata" (list . "-svc") }}
  {{- with (.Values.service).annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  selector:
    {{- include "thyra.labels" . | nindent 4 }}
  ports:
    - {name: https, port: {{ (.Values.service).port | default 443 }}, targetPort: https}
---
apiVersion: v1
kind: Service
{{ include "thyra.metadata" (list . "-svc-metrics") }}
  {{- with (.Values.service).metricsAnnotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  selector:
    {{- include "thyra.labels" . | nindent 4 }}
  ports:
    - {name: metrics, port: 8000, targetPort: metrics}
