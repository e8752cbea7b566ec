{{/* The objects are those of `thyra install` (src/install), and test/cluster/install holds the two together. */}}

{{- define "thyra.name" -}}
{{- $name := .Values.name | default .Release.Name -}}
{{- if not (regexMatch "^[a-z]([a-z0-9-]{0,49}[a-z0-9])?$" $name) -}}
{{- fail "name must start with a letter and have at most 51 lower-case letters, digits and dashes" -}}
{{- end -}}
{{- if and .Values.shadow (eq $name "kyverno") -}}
{{- fail "shadow with the name kyverno would overwrite Kyverno's own objects" -}}
{{- end -}}
{{- $name -}}
{{- end -}}

{{- define "thyra.labels" -}}
app.kubernetes.io/name: thyra
app.kubernetes.io/instance: {{ include "thyra.name" . | quote }}
{{- end -}}

{{/* Takes (list ROOT SUFFIX). */}}
{{- define "thyra.clusterMetadata" -}}
{{- $root := first . -}}
metadata:
  name: {{ print (include "thyra.name" $root) (last .) | quote }}
  labels:
    {{- include "thyra.labels" $root | nindent 4 }}
{{- end -}}

{{/* Takes (list ROOT SUFFIX). */}}
{{- define "thyra.metadata" -}}
{{ include "thyra.clusterMetadata" . }}
  namespace: {{ (first .).Release.Namespace | quote }}
{{- end -}}

{{/* Each mode has its own owner, so that a change of mode leaves no webhook behind. */}}
{{- define "thyra.ownerSuffix" -}}
{{ ternary "-shadow-webhooks" "-webhooks" .Values.shadow }}
{{- end -}}
