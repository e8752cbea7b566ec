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

{{/*
Gives "true" unless its argument is false. `helm upgrade --reuse-values` drops the defaults that are newer than the
release, so every template gives a missing value its default in this way, or by `default`.
*/}}
{{- define "thyra.on" -}}
{{ if ne (toString .) "false" }}true{{ end }}
{{- end -}}

{{/* Tells Helm, Argo CD and Flux to leave an object in place when it leaves their manifests. */}}
{{- define "thyra.keep" -}}
helm.sh/resource-policy: keep
argocd.argoproj.io/sync-options: Prune=false,Delete=false
kustomize.toolkit.fluxcd.io/prune: disabled
{{- end -}}

{{/* The metadata of an object for a monitoring stack. Takes (list ROOT SUFFIX VALUES). */}}
{{- define "thyra.monitoringMetadata" -}}
{{- $root := first . -}}
{{- $values := last . -}}
{{ include "thyra.clusterMetadata" (list $root (index . 1)) }}
    {{- with $values.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  namespace: {{ $values.namespace | default $root.Release.Namespace | quote }}
  {{- with $values.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
{{- end -}}

{{/* The namespace of the Kyverno that Thyra takes over from, or nothing outside a hand-over. */}}
{{- define "thyra.kyvernoNamespace" -}}
{{- if (.Values.handover).enabled -}}
{{- if .Values.shadow -}}
{{- fail "handover and shadow exclude each other: a hand-over enforces" -}}
{{- end -}}
{{- if le (include "thyra.name" .) "kyverno-s" -}}
{{- fail "handover needs a name that sorts after kyverno, such as thyra: the API server calls mutating webhooks in the order of their names" -}}
{{- end -}}
{{ .Values.handover.kyvernoNamespace | default .Release.Namespace }}
{{- end -}}
{{- end -}}
