{{- if and (include "thyra.on" .Values.crds.guard) (not .Values.shadow) }}
{{- $name := print (include "thyra.name" .) "-keep-crds" }}
# Deleting a CRD deletes every object of its kind, so the API server refuses that until the CRD is annotated.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {thyra/guard: "true"}
  annotations:
    {{- include "thyra.keep" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [apiextensions.k8s.io], apiVersions: ["*"], operations: [DELETE], resources: [customresourcedefinitions], scope: "*"}
      - {apiGroups: [""], apiVersions: ["*"], operations: [DELETE], resources: [namespaces], scope: "*"}
  matchConditions:
    - name: holds-policies
      expression: "request.kind.kind == 'Namespace' ? oldObject.metadata.?labels[?'thyra/guard'].hasValue() : dyn(oldObject).spec.group in ['kyverno.io', 'policies.kyverno.io']"
  validations:
    - expression: "oldObject.metadata.?annotations[?'thyra/allow-deletion'].orValue('') == 'true'"
      message: deleting this deletes the policies or exceptions that it holds; to allow that, annotate it with thyra/allow-deletion=true
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {thyra/guard: "true"}
  annotations:
    {{- include "thyra.keep" . | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
