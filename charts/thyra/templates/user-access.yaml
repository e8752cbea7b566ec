{{- if not .Values.shadow }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "thyra.clusterMetadata" (list . ":viewer") }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [kyverno.io, policies.kyverno.io]
    resources:
      - cleanuppolicies
      - clustercleanuppolicies
      - clusterpolicies
      - deletingpolicies
      - generatingpolicies
      - globalcontextentries
      - imagevalidatingpolicies
      - mutatingpolicies
      - namespaceddeletingpolicies
      - namespacedgeneratingpolicies
      - namespacedimagevalidatingpolicies
      - namespacedmutatingpolicies
      - namespacedvalidatingpolicies
      - policies
      - policyexceptions
      - validatingpolicies
    verbs: [get, list, watch]
  - apiGroups: [wgpolicyk8s.io, openreports.io]
    resources: [policyreports, clusterpolicyreports, reports, clusterreports]
    verbs: [get, list, watch]
{{- if .Values.rbac.tenantPolicies }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "thyra.clusterMetadata" (list . ":tenant") }}
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [kyverno.io, policies.kyverno.io]
    resources:
      - cleanuppolicies
      - namespaceddeletingpolicies
      - namespacedgeneratingpolicies
      - namespacedimagevalidatingpolicies
      - namespacedmutatingpolicies
      - namespacedvalidatingpolicies
      - policies
    verbs: [create, update, patch, delete]
{{- end }}
{{- end }}
