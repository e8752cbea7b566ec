{{- $name := include "thyra.name" . -}}
{{- $certificates := printf "%s-svc.%s.svc.%s-tls" $name .Release.Namespace $name -}}
apiVersion: v1
kind: ServiceAccount
{{ include "thyra.metadata" (list . "") }}
  {{- with .Values.serviceAccount.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "thyra.metadata" (list . "") }}
rules:
  # Policies name Secrets here for registry credentials and keys.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, create]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ $certificates }}-ca, {{ $certificates }}-pair, {{ $name }}-generate]
    verbs: [list, watch, update]
  {{- with .Values.tlsSecret }}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ quote . }}]
    verbs: [list, watch]
  {{- end }}
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, update, delete, patch]
  {{- if not .Values.shadow }}
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create, update, delete]
  - apiGroups: [kyverno.io]
    resources: [updaterequests]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [""]
    resources: [serviceaccounts]
    resourceNames: [{{ $name }}-cleanup-controller]
    verbs: [impersonate]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "thyra.metadata" (list . "") }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ quote $name }}
subjects:
  - kind: ServiceAccount
    name: {{ quote $name }}
    namespace: {{ quote .Release.Namespace }}
---
{{ include "thyra.grant" (list . ":core" "") }}
rules:
  # RBAC cannot limit `create` to a name.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [create]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames:
      - {{ $name }}-resource-mutating-webhook-cfg
      - {{ $name }}-resource-validating-webhook-cfg
      - {{ $name }}-policy-validating-webhook-cfg
    verbs: [get, list, watch, update]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [{{ $name }}{{ include "thyra.ownerSuffix" . }}]
    verbs: [get]
  - apiGroups: [kyverno.io, policies.kyverno.io]
    resources: ["*"]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [namespaces, configmaps]
    verbs: [get, list, watch]
  # The server looks up a caller's address, and refuses reviews from ordinary Pods.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  # A rule on a Pod's binding looks up its Node. If that were forbidden, no Pod could be scheduled.
  # The role `view` does not cover Nodes, which a rule may also name for the scan or as its trigger.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [rolebindings, clusterrolebindings]
    verbs: [get, list, watch]
  # The author of a namespaced policy must hold the rights of any role that the policy binds.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, clusterroles]
    verbs: [get]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch]
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    verbs: [get, list, watch]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  {{- if not .Values.shadow }}
  - apiGroups: [kyverno.io, policies.kyverno.io]
    resources: ["*/status"]
    verbs: [patch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
  - apiGroups: [wgpolicyk8s.io, openreports.io]
    resources: [policyreports, clusterpolicyreports, reports, clusterreports]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [admissionregistration.k8s.io]
    resources:
      - validatingadmissionpolicies
      - validatingadmissionpolicybindings
      - mutatingadmissionpolicies
      - mutatingadmissionpolicybindings
    verbs: [get, list, watch, create, update, delete]
  {{- end }}
---
{{ include "thyra.grant" (list . ":granted" "") }}
{{ include "thyra.aggregating" (ternary (list . "admission") (list . "admission" "background" "reports") .Values.shadow) }}
{{- if .Values.rbac.view }}
---
{{ include "thyra.binding" (list . ":view" "view" "") }}
{{- end }}
{{- if and .Values.rbac.generate (not .Values.shadow) }}
---
{{ include "thyra.grant" (list . ":generate" "") }}
rules:
  - apiGroups: [""]
    resources: [configmaps, resourcequotas, limitranges]
    verbs: [get, list, watch, create, update, delete, patch]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies, ingresses, ingressclasses]
    verbs: [get, list, watch, create, update, delete, patch]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings]
    verbs: [get, list, watch, create, update, delete, patch]
{{- end }}
{{- with .Values.rbac.extraRules }}
---
{{ include "thyra.grant" (list $ ":extra" "") }}
rules: {{ toJson . }}
{{- end }}
{{- range .Values.rbac.clusterRoles }}
---
{{ include "thyra.binding" (list $ (print ":role:" .) . "") }}
{{- end }}
