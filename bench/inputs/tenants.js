// The small policies, exceptions and Pods of which a cluster with many tenants has thousands, in both languages.
export const DENIAL = 'the tenant forbids this name';

const POD_RULE = { apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['pods'] };

/** Forbids one name for Pods. It lives in `namespace`, or is cluster-wide and may be only for the one that it `matches`. */
export function namePolicy({ cel, name, namespace, matches, forbidden = 'forbidden' }) {
  const metadata = { name, ...(namespace && { namespace }) };
  if (cel) {
    const selector = matches && { namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': matches } } };
    const spec = {
      validationActions: ['Deny'],
      matchConstraints: { resourceRules: [POD_RULE], ...selector },
      validations: [{ expression: `object.metadata.name != '${forbidden}'`, message: DENIAL }],
    };
    const kind = namespace ? 'NamespacedValidatingPolicy' : 'ValidatingPolicy';
    return { apiVersion: 'policies.kyverno.io/v1', kind, metadata, spec };
  }
  const resources = { kinds: ['Pod'], ...(matches && { namespaces: [matches] }) };
  const validate = { failureAction: 'Enforce', message: DENIAL, pattern: { metadata: { name: `!${forbidden}` } } };
  const spec = { rules: [{ name: 'name', match: { any: [{ resources }] }, validate }] };
  return { apiVersion: 'kyverno.io/v1', kind: namespace ? 'Policy' : 'ClusterPolicy', metadata, spec };
}

/** Spares the Pods of one namespace that have the label `spared` from a `namePolicy`. */
export function exceptionFor({ apiVersion, kind, metadata: policy }, namespace) {
  const metadata = { name: namespace, namespace: 'thyra' };
  if (apiVersion.startsWith('policies.')) {
    const expression = `object.metadata.namespace == '${namespace}' && 'spared' in object.metadata.?labels.orValue({})`;
    const spec = { policyRefs: [{ kind, name: policy.name }], matchConditions: [{ name: 'spared', expression }] };
    return { apiVersion, kind: 'PolicyException', metadata, spec };
  }
  const resources = { kinds: ['Pod'], namespaces: [namespace], selector: { matchLabels: { spared: '*' } } };
  const policyName = [policy.namespace, policy.name].filter(Boolean).join('/');
  const spec = { exceptions: [{ policyName, ruleNames: ['name'] }], match: { any: [{ resources }] } };
  return { apiVersion: 'kyverno.io/v2', kind: 'PolicyException', metadata, spec };
}

/** Gives every Pod a label with the policy's name. */
export function labelPolicy({ cel, name }) {
  if (cel) {
    const expression = `Object{metadata: Object.metadata{labels: {'${name}': 'set'}}}`;
    const mutations = [{ patchType: 'ApplyConfiguration', applyConfiguration: { expression } }];
    const spec = { matchConstraints: { resourceRules: [POD_RULE] }, mutations };
    return { apiVersion: 'policies.kyverno.io/v1', kind: 'MutatingPolicy', metadata: { name }, spec };
  }
  const mutate = { patchStrategicMerge: { metadata: { labels: { [name]: 'set' } } } };
  const spec = { rules: [{ name: 'label', match: { any: [{ resources: { kinds: ['Pod'] } }] }, mutate }] };
  return { apiVersion: 'kyverno.io/v1', kind: 'ClusterPolicy', metadata: { name }, spec };
}

/** It passes Pod Security, so that only a tenant's policy denies it. */
export function tenantPod(namespace, name, labels = {}) {
  const securityContext = {
    runAsNonRoot: true,
    allowPrivilegeEscalation: false,
    capabilities: { drop: ['ALL'] },
    seccompProfile: { type: 'RuntimeDefault' },
  };
  const spec = { containers: [{ name: 'app', image: 'app:1', securityContext }] };
  return { apiVersion: 'v1', kind: 'Pod', metadata: { name, namespace, labels }, spec };
}
