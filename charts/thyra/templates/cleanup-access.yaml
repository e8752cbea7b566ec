{{- if not .Values.shadow }}
# Whoever can label an object can have it deleted, so cleanup does not get the server's rights.
apiVersion: v1
kind: ServiceAccount
{{ include "thyra.metadata" (list . "-cleanup-controller") }}
automountServiceAccountToken: false
---
{{ include "thyra.grant" (list . ":cleanup" "-cleanup-controller") }}
{{ include "thyra.aggregating" (list . "cleanup") }}
{{- range .Values.rbac.cleanupClusterRoles }}
---
{{ include "thyra.binding" (list $ (print ":cleanup-role:" .) . "-cleanup-controller") }}
{{- end }}
{{- with .Values.rbac.cleanupRules }}
---
{{ include "thyra.grant" (list $ ":cleanup-extra" "-cleanup-controller") }}
rules: {{ toJson . }}
{{- end }}
{{- end }}
