import { KINDS } from '../policy/kinds.ts';
import type { JsonObject } from '../values/json.ts';
import { cleanupAccountName, webhookOwnerName, type Installation } from './installation.ts';

const READ = 'get list watch';
const WRITE = 'create update delete';
const ADMISSION = 'admissionregistration.k8s.io';
const RBAC = 'rbac.authorization.k8s.io';
const POLICIES = 'kyverno.io policies.kyverno.io';
const REPORTS = 'wgpolicyk8s.io openreports.io';
const REPORT_RESOURCES = 'policyreports clusterpolicyreports reports clusterreports';
const WEBHOOKS = 'mutatingwebhookconfigurations validatingwebhookconfigurations';
const NATIVE_POLICIES =
  'validatingadmissionpolicies validatingadmissionpolicybindings mutatingadmissionpolicies mutatingadmissionpolicybindings';

function rule(groups: string, resources: string, verbs: string, resourceNames?: string[]): JsonObject {
  return {
    apiGroups: groups.split(' '),
    resources: resources.split(' '),
    ...(resourceNames && { resourceNames }),
    verbs: verbs.split(' '),
  };
}

/** RBAC cannot limit `create` to a name, so that verb always has a rule of its own. */
export function clusterRights(installation: Installation): JsonObject[] {
  const configurations = ['resource-mutating', 'resource-validating', 'policy-validating'].map(
    (purpose) => `${installation.name}-${purpose}-webhook-cfg`,
  );
  const always = [
    rule(ADMISSION, WEBHOOKS, 'create'),
    rule(ADMISSION, WEBHOOKS, `${READ} update`, configurations),
    rule(ADMISSION, 'validatingwebhookconfigurations', 'get', [webhookOwnerName(installation)]),
    rule(POLICIES, '*', READ),
    rule('', 'namespaces configmaps', READ),
    // The server refuses a caller whose address is a Pod's.
    rule('', 'pods', 'list'),
    // A rule on a Pod's binding looks up its Node. If that were forbidden, no Pod could be scheduled.
    // The role `view` does not cover Nodes, which a rule may also name for the scan or as its trigger.
    rule('', 'nodes', READ),
    rule(RBAC, 'rolebindings clusterrolebindings', READ),
    // The author of a namespaced policy must hold the rights of any role that the policy binds.
    rule(RBAC, 'roles clusterroles', 'get'),
    rule('apiextensions.k8s.io', 'customresourcedefinitions', READ),
    rule('apiregistration.k8s.io', 'apiservices', READ),
    rule('authorization.k8s.io', 'subjectaccessreviews', 'create'),
  ];
  if (installation.shadow) return always;
  return [
    ...always,
    rule(POLICIES, '*/status', 'patch'),
    rule('events.k8s.io', 'events', 'create'),
    rule(REPORTS, REPORT_RESOURCES, `${READ} ${WRITE}`),
    rule(ADMISSION, NATIVE_POLICIES, `${READ} ${WRITE}`),
  ];
}

export function namespaceRights(installation: Installation): JsonObject[] {
  const { name, namespace, shadow } = installation;
  const certificates = ['ca', 'pair'].map((part) => `${name}-svc.${namespace}.svc.${name}-tls-${part}`);
  const always = [
    // Policies name Secrets here for registry credentials and keys.
    rule('', 'secrets', 'get create'),
    rule('', 'secrets', 'list watch update', [...certificates, `${name}-generate`]),
    rule('coordination.k8s.io', 'leases', `${READ} ${WRITE} patch`),
  ];
  if (shadow) return always;
  return [
    ...always,
    // These hold the approvals of namespaced policies.
    rule('', 'configmaps', WRITE),
    rule('kyverno.io', 'updaterequests', `${READ} ${WRITE}`),
    rule('', 'serviceaccounts', 'impersonate', [cleanupAccountName(installation)]),
  ];
}

/** What Kyverno's chart lets generate and mutate-existing rules write, so that those policies run unchanged. */
export function generateRights(): JsonObject[] {
  const verbs = `${READ} ${WRITE} patch`;
  return [
    rule('', 'configmaps resourcequotas limitranges', verbs),
    rule('networking.k8s.io', 'networkpolicies ingresses ingressclasses', verbs),
    rule(RBAC, 'roles rolebindings', verbs),
  ];
}

/** This is meant for people. It leaves out UpdateRequests, which hold the objects of other users' requests. */
export function viewerRights(): JsonObject[] {
  const kinds = KINDS.filter(({ role, storageVersion }) => storageVersion && role !== 'work' && role !== 'report');
  const policies = [...new Set(kinds.map(({ plural }) => plural))].sort();
  return [rule(POLICIES, policies.join(' '), READ), rule(REPORTS, REPORT_RESOURCES, READ)];
}
