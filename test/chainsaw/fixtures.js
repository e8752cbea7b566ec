// What scenarios take for granted: the nodes of a kind cluster, and the settings and rights of a Kyverno install.

export const HOME = 'kyverno';

const RBAC = 'rbac.authorization.k8s.io';
const READ = 'get list watch';
const WRITE = `${READ} create update patch delete`;

const core = (kind, metadata, rest) => ({ apiVersion: 'v1', kind, metadata, ...rest });
const rbac = (kind, metadata, rest) => ({ apiVersion: `${RBAC}/v1`, kind, metadata, ...rest });
const rule = (groups, resources, verbs) => ({
  apiGroups: groups.split(' '),
  resources: resources.split(' '),
  verbs: verbs.split(' '),
});

const OWN_RIGHTS = [
  rule('kyverno.io policies.kyverno.io wgpolicyk8s.io openreports.io admissionregistration.k8s.io', '*', '*'),
  rule('*', 'events leases', WRITE),
  rule('', 'pods', 'list'),
  rule('authorization.k8s.io', 'subjectaccessreviews', 'create'),
  rule(`${RBAC} apiextensions.k8s.io apiregistration.k8s.io`, '*', READ),
];

/**
 * Kyverno has an account for each controller, and scenarios test what each may not do. Thyra is one process, so it
 * runs under the account whose refusals the area tests.
 */
const RIGHTS = {
  'background-controller': [
    rule('', 'configmaps secrets namespaces pods nodes nodes/status resourcequotas limitranges', WRITE),
    rule('*', 'roles rolebindings', WRITE),
    rule(RBAC, 'clusterroles clusterrolebindings', WRITE),
    rule('networking.k8s.io', 'ingresses ingressclasses networkpolicies', WRITE),
    rule('resource.k8s.io', 'resourceclaims resourceclaimtemplates', `${WRITE} deletecollection`),
  ],
  'admission-controller': [],
  'cleanup-controller': [rule('', 'pods', `${READ} delete`)],
};

const selectorsOf = (component) => [
  { matchLabels: { [`rbac.kyverno.io/aggregate-to-${component}`]: 'true' } },
  {
    matchLabels: {
      'app.kubernetes.io/component': component,
      'app.kubernetes.io/instance': 'kyverno',
      'app.kubernetes.io/part-of': 'kyverno',
    },
  },
];

export const accountName = (account) => `kyverno-${account}`;

function accountObjects(account) {
  const name = accountName(account);
  const subjects = [{ kind: 'ServiceAccount', namespace: HOME, name }];
  const binding = (kind, role, metadata) =>
    rbac(
      kind,
      { name: `${name}:${role}`, ...metadata },
      { subjects, roleRef: { apiGroup: RBAC, kind: 'ClusterRole', name: role } },
    );
  const clusterRoleSelectors = [...new Set([account, 'admission-controller', 'reports-controller'])].flatMap(
    selectorsOf,
  );
  return [
    core('ServiceAccount', { name, namespace: HOME }),
    rbac('ClusterRole', { name: `kyverno:${account}` }, { aggregationRule: { clusterRoleSelectors } }),
    rbac('ClusterRole', { name: `kyverno:${account}:core` }, { rules: [...OWN_RIGHTS, ...RIGHTS[account]] }),
    ...['view', `kyverno:${account}`, `kyverno:${account}:core`].map((role) => binding('ClusterRoleBinding', role)),
    binding('RoleBinding', 'cluster-admin', { namespace: HOME }),
  ];
}

const FILTERED_NAMESPACES = [HOME, 'kube-system', 'kube-public', 'kube-node-lease'];
const FILTERED_KINDS =
  'Event Node Node/?* APIService APIService/?* TokenReview SubjectAccessReview SelfSubjectAccessReview Binding Pod/binding ReplicaSet ReplicaSet/?*';

const SETTINGS = {
  defaultRegistry: 'docker.io',
  enableDefaultRegistryMutation: 'true',
  excludeGroups: 'system:nodes',
  generateSuccessEvents: 'false',
  resourceFilters: [
    ...FILTERED_NAMESPACES.map((namespace) => `[*/*,${namespace},*]`),
    ...FILTERED_KINDS.split(' ').map((kind) => `[${kind},*,*]`),
  ].join(' '),
  webhooks: JSON.stringify({
    namespaceSelector: {
      matchExpressions: ['kube-system', HOME].map((namespace) => ({
        key: 'kubernetes.io/metadata.name',
        operator: 'NotIn',
        values: [namespace],
      })),
    },
  }),
};

/** A Node object only: it has no address, and nothing is scheduled on it. */
const node = (name) => core('Node', { name, labels: { 'kubernetes.io/hostname': name, 'kubernetes.io/os': 'linux' } });

export const FIXTURES = [
  core('Namespace', { name: HOME }),
  core('ConfigMap', { name: 'kyverno', namespace: HOME }, { data: SETTINGS }),
  ...Object.keys(RIGHTS).flatMap(accountObjects),
  node('kind-control-plane'),
  node('kind-worker'),
];
