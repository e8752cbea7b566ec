{{- $name := include "thyra.name" . }}
{{- with .Values.serviceMonitor }}
{{- if .enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "thyra.monitoringMetadata" (list $ "" .) }}
spec:
  namespaceSelector:
    matchNames: [{{ quote $.Release.Namespace }}]
  selector:
    matchLabels:
      {{- include "thyra.labels" $ | nindent 6 }}
  endpoints:
    - port: metrics
      {{- range $field, $value := pick . "interval" "scrapeTimeout" "relabelings" "metricRelabelings" }}
      {{- with $value }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
{{- end }}
{{- end }}
{{- with .Values.prometheusRule }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "thyra.monitoringMetadata" (list $ "" .) }}
spec:
  {{- /* The operator names a job after its Service. */}}
  {{- $rules := $.Files.Get "monitoring/alerts.yaml" | replace "thyra-svc-metrics" (print $name "-svc-metrics") | fromYaml }}
  groups:
    {{- toYaml $rules.groups | nindent 4 }}
    {{- with .extraRules }}
    - {name: extra, rules: {{ toJson . }}}
    {{- end }}
{{- end }}
{{- end }}
{{- with .Values.grafana }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
{{ include "thyra.monitoringMetadata" (list $ "-dashboard" .) }}
data:
  thyra.json: {{ $.Files.Get "monitoring/dashboard.json" | toJson }}
{{- end }}
{{- end }}
