{{- with include "thyra.kyvernoNamespace" . }}
{{- $name := include "thyra.name" $ }}
# During a hand-over Thyra follows which parts of Kyverno still run, and carries out the work that Kyverno has queued.
{{ include "thyra.grant" (list $ ":handover" "") }}
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [kyverno-resource-mutating-webhook-cfg, kyverno-resource-validating-webhook-cfg]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "thyra.clusterMetadata" (list $ "-handover") }}
  namespace: {{ quote . }}
rules:
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [kyverno.io]
    resources: [updaterequests]
    verbs: [get, list, watch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "thyra.clusterMetadata" (list $ "-handover") }}
  namespace: {{ quote . }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-handover}
subjects:
  - {kind: ServiceAccount, name: {{ quote $name }}, namespace: {{ quote $.Release.Namespace }}}
{{- end }}
