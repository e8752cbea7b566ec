import type { Resource } from '../kube/resource.ts';
import type { JsonObject } from '../values/json.ts';

const ADMISSION = 'admissionregistration.k8s.io/v1';
const CONSENT = 'thyra/allow-deletion';

/** Marks the guard's own objects, and a namespace that it protects. */
export const GUARD_LABEL = { 'thyra/guard': 'true' };

/** Tells Helm, Argo CD and Flux to leave an object in place when it leaves their manifests. */
export const KEEP_ANNOTATIONS = {
  'helm.sh/resource-policy': 'keep',
  'argocd.argoproj.io/sync-options': 'Prune=false,Delete=false',
  'kustomize.toolkit.fluxcd.io/prune': 'disabled',
};

/**
 * A native admission policy and its binding. They refuse to delete a policy CRD, which would take every policy of its
 * kind with it, until the CRD is annotated. The API server enforces this, so it holds when no Thyra is running.
 */
export function deletionGuard(name: string): Resource[] {
  const metadata = { name, labels: GUARD_LABEL, annotations: KEEP_ANNOTATIONS };
  const deletions = (group: string, resource: string): JsonObject => ({
    apiGroups: [group],
    apiVersions: ['*'],
    operations: ['DELETE'],
    resources: [resource],
    scope: '*',
  });
  const isProtected =
    "request.kind.kind == 'Namespace' ? oldObject.metadata.?labels[?'thyra/guard'].hasValue() : dyn(oldObject).spec.group in ['kyverno.io', 'policies.kyverno.io']";
  const spec = {
    failurePolicy: 'Fail',
    matchConstraints: {
      resourceRules: [deletions('apiextensions.k8s.io', 'customresourcedefinitions'), deletions('', 'namespaces')],
    },
    matchConditions: [{ name: 'holds-policies', expression: isProtected }],
    validations: [
      {
        expression: `oldObject.metadata.?annotations[?'${CONSENT}'].orValue('') == 'true'`,
        message: `deleting this deletes the policies or exceptions that it holds; to allow that, annotate it with ${CONSENT}=true`,
        reason: 'Forbidden',
      },
    ],
  };
  return [
    { apiVersion: ADMISSION, kind: 'ValidatingAdmissionPolicy', metadata, spec },
    {
      apiVersion: ADMISSION,
      kind: 'ValidatingAdmissionPolicyBinding',
      metadata,
      spec: { policyName: name, validationActions: ['Deny'] },
    },
  ];
}
