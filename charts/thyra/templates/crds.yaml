{{- if and .Values.crds.install (not .Values.shadow) }}
{{- $missing := "crds.yaml is missing from the chart: run `npm ci`, or `thyra install --crds-only > charts/thyra/crds.yaml`" }}
{{- range .Files.Get "crds.yaml" | required $missing | splitList "\n---\n" }}
{{- $definition := fromYaml . }}
{{- /* Deleting a CRD deletes every object of its kind. */}}
{{- $_ := set $definition.metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
---
{{ toYaml $definition }}
{{- end }}
{{- end }}
