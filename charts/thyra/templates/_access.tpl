{{/* Binds a ClusterRole. Takes (list ROOT BINDING_SUFFIX ROLE ACCOUNT_SUFFIX). */}}
{{- define "thyra.binding" -}}
{{- $root := first . -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
{{ include "thyra.clusterMetadata" (list $root (index . 1)) }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ index . 2 | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ print (include "thyra.name" $root) (index . 3) | quote }}
    namespace: {{ $root.Release.Namespace | quote }}
{{- end -}}

{{/* A binding, and the head of its ClusterRole for the caller to finish. Takes (list ROOT SUFFIX ACCOUNT_SUFFIX). */}}
{{- define "thyra.grant" -}}
{{- $root := first . -}}
{{- $suffix := index . 1 -}}
{{ include "thyra.binding" (list $root $suffix (print (include "thyra.name" $root) $suffix) (last .)) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "thyra.clusterMetadata" (list $root $suffix) }}
{{- end -}}

{{/*
Takes in the roles that users wrote for Kyverno's controllers. Beside Kyverno, the older labels would match its own.
Takes (list ROOT CONTROLLER...).
*/}}
{{- define "thyra.aggregating" -}}
{{- $root := first . -}}
aggregationRule:
  clusterRoleSelectors:
    {{- range rest . }}
    - matchLabels:
        rbac.kyverno.io/aggregate-to-{{ . }}-controller: "true"
    {{- if not $root.Values.shadow }}
    - matchLabels:
        app.kubernetes.io/component: {{ . }}-controller
        app.kubernetes.io/instance: kyverno
        app.kubernetes.io/part-of: kyverno
    {{- end }}
    {{- end }}
{{- end -}}
