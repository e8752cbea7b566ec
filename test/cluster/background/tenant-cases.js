// Namespaced policies, each with the rights that its author needs beyond those on policies and ServiceAccounts.
const rule = (apiGroup, resource, verbs, resourceNames) => ({
  apiGroups: [apiGroup],
  resources: [resource],
  verbs: verbs.split(' '),
  resourceNames,
});
const RBAC = 'rbac.authorization.k8s.io';
const NAME = '{{ request.object.metadata.name }}';
const match = (kind) => ({ any: [{ resources: { kinds: [kind] } }] });
const classic = (body) => ({
  apiVersion: 'kyverno.io/v1',
  kind: 'Policy',
  spec: { rules: [{ name: 'rule', match: match('ServiceAccount'), ...body }] },
});
const cel = (kind, spec) => ({
  apiVersion: 'policies.kyverno.io/v1',
  kind,
  spec: {
    matchConstraints: {
      resourceRules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['serviceaccounts'] }],
    },
    ...spec,
  },
});
const quoting = (entry) => classic({ context: [{ name: 'c', ...entry }], validate: { message: '{{ c }}', deny: {} } });
const generating = (apiVersion, kind, data) =>
  classic({ generate: { apiVersion, kind, name: 'a', namespace: 'tenant', data } });
const patching = (name) =>
  classic({
    mutate: {
      targets: [{ apiVersion: 'v1', kind: 'ResourceQuota', namespace: 'tenant', name }],
      patchStrategicMerge: { spec: { hard: { pods: '9' } } },
    },
  });
const binding = (name) =>
  generating(`${RBAC}/v1`, 'RoleBinding', { roleRef: { apiGroup: RBAC, kind: 'ClusterRole', name } });
const retargeting = (expression) =>
  cel('NamespacedMutatingPolicy', {
    evaluation: { mutateExisting: { enabled: true } },
    targetMatchConstraints: { expression },
    mutations: [{ patchType: 'JSONPatch', jsonPatch: { expression: '[]' } }],
  });
const literal = (kind) => `{'apiVersion': 'v1', 'kind': '${kind}', 'metadata': {'name': 'a'}}`;
const mayBind = rule(RBAC, 'rolebindings', 'get create');
const oneMap = rule('', 'configmaps', 'get', ['a']);

/** Each is a name, a policy, rights that are too few, and the rights that make them enough. */
export const TENANT_CASES = [
  ['a ConfigMap', quoting({ configMap: { name: 'a', namespace: 'tenant' } }), [], [oneMap]],
  [
    'any ConfigMap',
    quoting({ configMap: { name: NAME, namespace: 'tenant' } }),
    [oneMap],
    [rule('', 'configmaps', 'get')],
  ],
  [
    'a call',
    quoting({ apiCall: { urlPath: '/api/v1/namespaces/tenant/pods' } }),
    [rule('', 'pods', 'get')],
    [rule('', 'pods', 'list')],
  ],
  [
    'a proxy',
    quoting({ apiCall: { urlPath: '/api/v1/namespaces/tenant/services/a/proxy' } }),
    [rule('', 'services', 'get')],
    [rule('', 'services/proxy', 'get')],
  ],
  [
    'credentials',
    quoting({ imageRegistry: { reference: 'a', imageRegistryCredentials: { secrets: ['pull'] } } }),
    [],
    [rule('', 'secrets', 'get', ['pull'])],
  ],
  [
    'matched objects',
    classic({ match: match('ConfigMap'), validate: { message: '{{ request.object.data }}', deny: {} } }),
    [],
    [rule('', 'configmaps', 'get')],
  ],
  [
    'a mutation',
    classic({ match: match('ResourceQuota'), mutate: { patchStrategicMerge: { spec: { hard: { pods: '9' } } } } }),
    [],
    [rule('', 'resourcequotas', 'update')],
  ],
  [
    'a mutation of commands',
    classic({ match: match('Pod/exec'), mutate: { patchStrategicMerge: { command: ['id'] } } }),
    [rule('', 'pods', 'get update')],
    [rule('', 'pods/exec', 'update')],
  ],
  [
    'the images of Pods',
    classic({ match: match('Pod'), validate: { message: '{{ images }}', deny: {} } }),
    [],
    [rule('', 'pods', 'get')],
  ],
  [
    'a mutation of policies',
    classic({ match: match('kyverno.io/v1/Policy'), mutate: { patchStrategicMerge: { spec: { background: true } } } }),
    [],
    [rule('*', '*', '*')],
  ],
  ['a new policy', generating('kyverno.io/v1', 'Policy', { spec: {} }), [], [rule('*', '*', '*')]],
  ['a target', patching('cap'), [], [rule('', 'resourcequotas', 'get update', ['cap'])]],
  [
    'any target',
    patching(NAME),
    [rule('', 'resourcequotas', 'get update', ['cap'])],
    [rule('', 'resourcequotas', 'get update')],
  ],
  ['any kind', generating('v1', NAME, {}), [rule('', '*', '*')], [rule('*', '*', '*')]],
  ['a role that it holds', binding('system:basic-user'), [], [mayBind]],
  [
    'a role that it lacks',
    binding('cluster-admin'),
    [mayBind],
    [rule(RBAC, 'clusterroles', 'bind', ['cluster-admin'])],
  ],
  [
    'a new Role',
    generating(`${RBAC}/v1`, 'Role', { rules: [rule('', 'pods', 'delete')] }),
    [rule(RBAC, 'roles', 'get create')],
    [rule('', 'pods', 'delete')],
  ],
  [
    'a cleanup',
    { apiVersion: 'kyverno.io/v2', kind: 'CleanupPolicy', spec: { schedule: '@yearly', match: match('Pod') } },
    [rule('', 'pods', 'list')],
    [rule('', 'pods', 'delete')],
  ],
  [
    'a CEL lookup',
    cel('NamespacedValidatingPolicy', {
      validations: [{ expression: 'has(resource.Get("v1", "configmaps", "a").data)' }],
    }),
    [],
    [oneMap],
  ],
  [
    'a CEL clone',
    cel('NamespacedGeneratingPolicy', {
      generate: [{ expression: 'generator.Apply([resource.Get("v1", "configmaps", "a")])' }],
    }),
    [oneMap],
    [rule('', 'configmaps', 'get create')],
  ],
  [
    'a variable that is declared twice',
    cel('NamespacedGeneratingPolicy', {
      variables: [
        { name: 'a', expression: literal('ConfigMap') },
        { name: 'b', expression: 'variables.a' },
        { name: 'a', expression: literal('ResourceQuota') },
      ],
      generate: [{ expression: 'generator.Apply([variables.b])' }],
    }),
    [rule('', 'configmaps', 'get create')],
    [rule('*', '*', '*')],
  ],
  [
    'a target that an expression looks up',
    retargeting("resource.Get('v1', 'resourcequotas', 'cap')"),
    [rule('', 'resourcequotas', 'get')],
    [rule('', 'resourcequotas', 'update')],
  ],
  ['a target that an expression makes up', retargeting('object.metadata'), [rule('', '*', '*')], [rule('*', '*', '*')]],
];

export const TENANT_BASICS = [
  rule('kyverno.io', '*', '*'),
  rule('policies.kyverno.io', '*', '*'),
  rule('', 'serviceaccounts', '*'),
];
