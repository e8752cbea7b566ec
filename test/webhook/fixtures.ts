export const matchPods = { any: [{ resources: { kinds: ['Pod'] } }] };

export const clusterPolicy = (name, rule, spec = {}) => ({
  apiVersion: 'kyverno.io/v1',
  kind: 'ClusterPolicy',
  metadata: { name, annotations: { 'pod-policies.kyverno.io/autogen-controllers': 'none' } },
  spec: { ...spec, rules: [{ name: 'rule', match: matchPods, ...rule }] },
});

export const requireLabel = (label, spec = {}, failureAction = 'Enforce') =>
  clusterPolicy(
    `require-${label}`,
    { validate: { failureAction, message: `needs ${label}`, pattern: { metadata: { labels: { [label]: '?*' } } } } },
    spec,
  );

export const addLabel = (label, spec = {}) =>
  clusterPolicy(
    `add-${label}`,
    { mutate: { patchStrategicMerge: { metadata: { labels: { [label]: 'yes' } } } } },
    spec,
  );

export const validatingPolicy = (name, expression, spec = {}) => ({
  apiVersion: 'policies.kyverno.io/v1',
  kind: 'ValidatingPolicy',
  metadata: { name },
  spec: {
    validationActions: ['Deny'],
    matchConstraints: {
      resourceRules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['configmaps'] }],
    },
    validations: [{ expression, message: `${name} says no` }],
    ...spec,
  },
});

export const pod = (labels = {}, namespace = 'default') => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { name: 'web', namespace, labels },
  spec: { containers: [{ name: 'web', image: 'nginx:1' }] },
});

export const reviewOf = (object, request = {}) => ({
  apiVersion: 'admission.k8s.io/v1',
  kind: 'AdmissionReview',
  request: {
    uid: 'u1',
    kind: { group: '', version: 'v1', kind: 'Pod' },
    resource: { group: '', version: 'v1', resource: 'pods' },
    operation: 'CREATE',
    name: 'web',
    namespace: 'default',
    userInfo: { username: 'ada' },
    object,
    ...request,
  },
});
