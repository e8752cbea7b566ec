{{- if and .Values.crds.install (not .Values.shadow) }}
{{- $missing := "crds.yaml is missing from the chart: run `npm ci`, or `thyra install --crds-only > charts/thyra/crds.yaml`" }}
{{- $reportSwitches := dict "wgpolicyk8s.io" .Values.crds.policyReports "openreports.io" .Values.crds.openReports }}
{{- range .Files.Get "crds.yaml" | required $missing | splitList "\n---\n" }}
{{- $definition := fromYaml . }}
{{- $wanted := true }}
{{- if hasKey $reportSwitches $definition.spec.group }}
{{- $wanted = include "thyra.on" (get $reportSwitches $definition.spec.group) }}
{{- /* Other tools write reports too. If one of them has installed this CRD, it stays theirs. */}}
{{- with lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" $definition.metadata.name }}
{{- $marks := .metadata.annotations | default dict }}
{{- if or (ne (get $marks "meta.helm.sh/release-name") $.Release.Name) (ne (get $marks "meta.helm.sh/release-namespace") $.Release.Namespace) }}
{{- $wanted = false }}
{{- end }}
{{- end }}
{{- end }}
{{- if $wanted }}
---
{{ toYaml $definition }}
{{- end }}
{{- end }}
{{- end }}
