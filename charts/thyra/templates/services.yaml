apiVersion: v1
kind: Service
{{ include "thyra.metadata" (list . "-svc") }}
spec:
  selector:
    {{- include "thyra.labels" . | nindent 4 }}
  ports:
    - {name: https, port: 443, targetPort: https}
---
apiVersion: v1
kind: Service
{{ include "thyra.metadata" (list . "-svc-metrics") }}
spec:
  selector:
    {{- include "thyra.labels" . | nindent 4 }}
  ports:
    - {name: metrics, port: 8000, targetPort: metrics}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "thyra.clusterMetadata" (list . "") }}
    {{- with .Values.serviceMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  namespace: {{ quote .Release.Namespace }}
spec:
  selector:
    matchLabels:
      {{- include "thyra.labels" . | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ quote .Values.serviceMonitor.interval }}
{{- end }}
