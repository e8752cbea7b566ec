{{/* The flags of `thyra serve`, as a YAML list. */}}
{{- define "thyra.arguments" -}}
{{- $name := include "thyra.name" . -}}
- serve
- --listen=:{{ (.Values.ports).webhook | default 9443 }}
- --probe-listen=:{{ (.Values.ports).metrics | default 8000 }}
- --name={{ $name }}
- --namespace={{ .Release.Namespace }}
- --shutdown-delay=10s
- --webhook-owner={{ $name }}{{ include "thyra.ownerSuffix" . }}
{{- if .Values.shadow }}
- --shadow
{{- else }}
- --cleanup-as=system:serviceaccount:{{ .Release.Namespace }}:{{ $name }}-cleanup-controller
{{- if include "thyra.on" .Values.crds.guard }}
- --guard-crds
{{- end }}
{{- end }}
{{- with include "thyra.kyvernoNamespace" . }}
- --handover={{ . }}
{{- end }}
{{- $port := (.Values.service).port | default 443 | int }}
{{- if ne $port 443 }}
- --service-port={{ $port }}
{{- end }}
{{- with .Values.tlsSecret }}
- {{ print "--tls-secret=" . | quote }}
{{- end }}
{{- /* A list that is null leaves the flag out, and an empty one is passed. */}}
{{- $callers := .Values.callers | default dict }}
{{- $lists := dict "exception-namespaces" .Values.exceptionNamespaces "registry-credential-helpers" .Values.registryCredentialHelpers "namespaced-policy-hosts" .Values.namespacedPolicyHosts "trusted-caller-namespaces" $callers.trustedNamespaces "client-names" $callers.names }}
{{- range $flag, $list := $lists }}
{{- if kindIs "slice" $list }}
- {{ printf "--%s=%s" $flag (join "," $list) | quote }}
{{- end }}
{{- end }}
{{- if $callers.caConfigMap }}
- --client-ca=/etc/thyra/callers/ca.crt
{{- end }}
{{- with .Values.registrySecrets }}
- {{ print "--image-pull-secrets=" (join "," .) | quote }}
{{- end }}
{{- $switches := dict "reports" "--report-api=none" "scan" "--no-background-scan" "generate" "--no-generate" "mutateExisting" "--no-mutate-existing" "cleanup" "--no-cleanup" "nativePolicies" "--no-native-policies" }}
{{- range $controller, $flag := $switches }}
{{- if not (include "thyra.on" (get ($.Values.controllers | default dict) $controller)) }}
- {{ $flag }}
{{- end }}
{{- end }}
{{- range .Values.extraArgs }}
- {{ quote . }}
{{- end }}
{{- end -}}
