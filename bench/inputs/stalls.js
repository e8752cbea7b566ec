// Costly reviews, policies and lookups, for bench/stalls.js.
const CONTAINERS = 'request.object.spec.containers';

export const times = (count, make) => Array.from({ length: count }, (_, at) => make(at));

export function pod(containers, metadata = {}) {
  const spec = { containers: times(containers, (at) => ({ name: `c${at}`, image: 'nginx:1' })) };
  return { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'web', namespace: 'costly', ...metadata }, spec };
}

export function classic(rules, name = 'costly') {
  const match = { any: [{ resources: { kinds: ['Pod'], namespaces: ['costly'] } }] };
  const named = [rules].flat().map((rule, at) => ({ name: `rule-${at}`, match, ...rule }));
  const spec = { validationFailureAction: 'Enforce', rules: named };
  return { apiVersion: 'kyverno.io/v1', kind: 'ClusterPolicy', metadata: { name }, spec };
}

export const denying = (key) => ({
  validate: { deny: { conditions: { all: [{ key, operator: 'Equals', value: true }] } } },
});
const merging = (container) => ({ patchStrategicMerge: { spec: { containers: [container] } } });
const looping = (patch) => ({ mutate: { foreach: [{ list: CONTAINERS, ...patch }] } });

const pattern = { validate: { pattern: { spec: { containers: [{ image: '!*:bad', name: '?*' }] } } } };
const defaults = looping(merging({ '(name)': '{{ element.name }}', resources: { requests: { '+(cpu)': '1' } } }));
const patches = looping({
  patchesJson6902: '[{ "op": "add", "path": "/spec/containers/{{ elementIndex }}/tty", "value": true }]',
});
const search = denying("{{ regex_match('(a|b)*a[ab]{900}[cd]', request.object.metadata.annotations.text) }}");
const text = times(100_000, (at) => 'ab'[Math.floor(Math.abs(Math.sin(at)) * 1000) % 2]).join('');
const expression = 'object.spec.containers.all(a, object.spec.containers.all(b, a.name != b.image))';
const wide = (keys) => pod(1, { annotations: Object.fromEntries(times(keys, (at) => [`key-${at}`, 'value'])) });
const everyContainer = classic({ mutate: merging({ '(name)': '*', tty: true }) });
const annotating = classic({ mutate: { patchStrategicMerge: { metadata: { annotations: { added: 'yes' } } } } });

const sized = (length) => ({ text: 'a'.repeat(length) });
const filled = (count) => ({ args: times(count, (at) => `${at}`) });
const selecting = (at) => ({
  resources: { kinds: ['Pod'], namespaces: ['costly'], annotations: { [`*-no-${at}`]: '*' } },
});
const exception = (at) => ({
  apiVersion: 'kyverno.io/v2',
  kind: 'PolicyException',
  metadata: { name: `exception-${at}`, namespace: 'costly' },
  spec: { exceptions: [{ policyName: 'costly', ruleNames: ['rule-0'] }], match: { any: [selecting(at)] } },
});
const ANNOTATION = 'request.object.metadata.annotations.text';
const given = (value) => pod(1, { annotations: { text: value } });
const quoting = { validate: { message: `{{ ${ANNOTATION} }}`, deny: {} } };

const checking = (expressions) => ({
  validate: { cel: { expressions: expressions.map((each) => ({ expression: each })) } },
});
const keysOf = (count, value) => Object.fromEntries(times(count, (at) => [`k${at}`, value]));
const widePattern = { validate: { pattern: { metadata: { labels: keysOf(3400, '?*') } } } };
const regexes = checking(times(20, (at) => `!object.spec.containers[0].name.matches('${at}${'a{1000}'.repeat(12)}')`));
/** With no namespace in its match, a rule has autogen variants and is screened. */
const everywhere = (rules) =>
  classic(rules.map((rule) => ({ match: { any: [{ resources: { kinds: ['Pod'] } }] }, ...rule })));
const besideServices = { count: 40, ordinary: { apiVersion: 'v1', kind: 'Service', metadata: pod(1).metadata } };
const deployment = {
  apiVersion: 'apps/v1',
  kind: 'Deployment',
  metadata: pod(1).metadata,
  spec: { template: { spec: pod(1).spec } },
};

/** Each case has the webhook's path, the policies, and the object. It may say how often that is sent, and what the unrelated review holds. */
export const REVIEWS = {
  'merge-loop': ['mutate', [classic(defaults)], pod(5000)],
  'patch-loop': ['mutate', [classic(patches)], pod(5000)],
  regex: ['validate', [classic(search)], pod(1, { annotations: { text } })],
  cel: ['validate', [classic({ validate: { cel: { expressions: [{ expression }] } } })], pod(5000)],
  policies: ['validate', times(300, (at) => classic(pattern, `costly-${at}`)), pod(5000)],
  rules: ['validate', [classic(times(300, () => pattern))], pod(5000)],
  'pod-security': ['validate', [classic({ validate: { podSecurity: { level: 'restricted' } } })], pod(5000)],
  images: ['validate', [classic(denying('{{ length(images.containers) }}'))], pod(5000)],
  // These two are just small enough to be read on the main thread.
  'medium-list': ['mutate', [everyContainer], pod(14_000)],
  'medium-map': ['mutate', [annotating], wide(26_000)],
  'long-list': ['mutate', [everyContainer], pod(40_000)],
  'wide-map': ['validate', [classic(pattern)], wide(140_000)],
  'longest-list': ['mutate', [everyContainer], pod(195_000)],
  'widest-map': ['mutate', [annotating], wide(350_000)],
  'long-denial': ['validate', [classic({ validate: { podSecurity: { level: 'restricted' } } })], pod(40_000)],
  'medium-denial': ['validate', [classic({ validate: { podSecurity: { level: 'restricted' } } })], pod(14_000)],
  'grown-texts': [
    'mutate',
    [classic({ mutate: merging({ '(name)': '*', workingDir: sized(10_000).text }) })],
    pod(1000),
  ],
  'grown-lists': ['mutate', [classic({ mutate: merging({ '(name)': '*', ...filled(1000) }) })], pod(1000)],
  messages: ['validate', [classic(times(100, () => quoting))], given('a '.repeat(200_000))],
  'given-regex': [
    'validate',
    [classic(denying(`{{ regex_match(${ANNOTATION}, 'a') }}`))],
    given(`(?i)${'[B-\\x{1E942}]'.repeat(100)}`),
  ],
  'given-query': ['validate', [classic(denying(`{{ {{ ${ANNOTATION} }} }}`))], given(`[${'a,'.repeat(200_000)}a]`)],
  'given-yaml': [
    'validate',
    [classic(denying(`{{ length(parse_yaml(${ANNOTATION})) }}`))],
    given(`[${'a,'.repeat(200_000)}a]`),
  ],
  'given-pattern': [
    'validate',
    [classic({ validate: { pattern: { kind: `{{ ${ANNOTATION} }}` } } })],
    given('1-2|'.repeat(100_000)),
  ],
  selectors: ['validate', [classic({ ...pattern, match: { any: times(1000, selecting) } })], wide(5000)],
  exceptions: ['validate', [classic(pattern), ...times(2000, exception)], wide(1000)],
  // The first requests for a kind compile its autogen variants, and a later one builds its screen.
  'first-rules': ['validate', [everywhere(times(1000, () => pattern))], deployment, besideServices],
  'first-patterns': ['validate', [everywhere(times(10, () => widePattern))], deployment, besideServices],
  'first-regexes': ['validate', [everywhere([regexes])], deployment, besideServices],
};

const onConfigMaps = (name, rule) => {
  const match = { any: [{ resources: { kinds: ['ConfigMap'], namespaces: ['costly'], names: [name] } }] };
  const policy = classic({ match, ...rule }, name);
  return { ...policy, spec: { ...policy.spec, background: false } };
};
const configMap = (name, keys, value = 'v') => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name, namespace: 'costly' },
  data: keysOf(keys, value),
});
const quiet = (policy) => ({ ...policy, spec: { ...policy.spec, background: false } });
const listing = (rule) => ({
  context: [{ name: 'all', apiCall: { urlPath: '/api/v1/namespaces/costly/podtemplates' } }],
  ...rule,
});
// The API server is slow to track the fields of a wide map, and takes this list as one field.
const bulk = times(10, (at) => ({
  apiVersion: 'v1',
  kind: 'PodTemplate',
  metadata: { name: `bulk-${at}`, namespace: 'costly' },
  template: {
    spec: { ...pod(1).spec, tolerations: times(20_000, (key) => ({ key: `key-${key}`, operator: 'Exists' })) },
  },
}));
const generating = {
  generate: {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    name: 'made',
    namespace: 'costly',
    data: { data: { keys: '{{ to_string(length(request.oldObject.data || `{}`)) }}' } },
  },
};

const generatingMany = {
  apiVersion: 'policies.kyverno.io/v1',
  kind: 'GeneratingPolicy',
  metadata: { name: 'many-generated' },
  spec: {
    matchConstraints: {
      resourceRules: [
        {
          apiGroups: [''],
          apiVersions: ['v1'],
          operations: ['CREATE'],
          resources: ['configmaps'],
          resourceNames: ['many-generated'],
        },
      ],
    },
    generate: [
      {
        expression: `generator.Apply('costly', object.data.map(key, {
          'apiVersion': dyn('v1'), 'kind': dyn('ConfigMap'), 'metadata': dyn({'name': key}) }))`,
      },
    ],
  },
};
const entry = {
  apiVersion: 'kyverno.io/v2',
  kind: 'GlobalContextEntry',
  metadata: { name: 'bulk' },
  spec: {
    kubernetesResource: { version: 'v1', resource: 'podtemplates', namespace: 'costly' },
    projections: [{ name: 'keys', jmesPath: 'sort([].template.spec.tolerations[].to_upper(key))' }],
  },
};
const asNative = (policy) => ({
  ...policy,
  metadata: { ...policy.metadata, annotations: { 'thyra.io/generate-native': 'true' } },
});

/** It stands for a Kyverno that still mutates, and has no rules, so that it is never called. */
const kyvernoWebhook = {
  apiVersion: 'admissionregistration.k8s.io/v1',
  kind: 'MutatingWebhookConfiguration',
  metadata: { name: 'kyverno-resource-mutating-webhook-cfg' },
  webhooks: [
    {
      name: 'mutate.kyverno.svc',
      clientConfig: { url: 'https://127.0.0.1' },
      sideEffects: 'None',
      admissionReviewVersions: ['v1'],
    },
  ],
};

/** Each case has what is stored first, and then the write that is measured. A policy is measured until it is enforced. */
export const WRITES = {
  'many-rules': { write: quiet(classic(times(1000, () => pattern))) },
  'most-rules': { write: quiet(classic(times(1900, () => pattern))) },
  'many-expressions': {
    write: quiet(
      classic(times(100, (rule) => checking(times(10, (at) => `${expression} || size(object) > ${rule * 10 + at}`)))),
    ),
  },
  'many-regexes': { write: quiet(classic(regexes)) },
  'largest-rule': { write: quiet(classic(widePattern)) },
  'largest-expression': { write: quiet(classic(checking([times(750, (at) => `1+${at}==2`).join('||')]))) },
  'refused-policy': { write: quiet(classic(times(7000, () => pattern))) },
  'linted-policy': {
    write: quiet(classic(times(110, (at) => ({ mutate: merging({ '(name)': '*', workingDir: `/${at}` }) })))),
  },
  'native-policy': { write: asNative(quiet(classic(times(300, () => pattern)))) },
  scan: {
    stored: bulk,
    write: classic({
      match: { any: [{ resources: { kinds: ['PodTemplate'] } }] },
      ...denying('{{ length(to_string(request.object)) }}'),
    }),
  },
  'wide-scan': {
    stored: [
      {
        ...bulk[0],
        metadata: { name: 'wide', namespace: 'costly', labels: keysOf(70_000, 'v') },
        template: { spec: pod(1).spec },
      },
    ],
    write: classic(
      [annotating.spec.rules[0], { validate: { pattern: { metadata: { labels: { '*': '?*' } } } } }].map(
        (rule, at) => ({ ...rule, name: `r${at}`, match: { any: [{ resources: { kinds: ['PodTemplate'] } }] } }),
      ),
    ),
  },
  projection: {
    stored: [
      ...bulk,
      entry,
      onConfigMaps('projection', {
        context: [{ name: 'keys', globalReference: { name: 'bulk.keys' } }],
        ...denying('{{ length(keys) }}'),
      }),
    ],
    write: configMap('projection', 1),
  },
  'large-target': {
    stored: [
      configMap('target', 70_000),
      onConfigMaps('large-target', {
        mutate: {
          targets: [{ apiVersion: 'v1', kind: 'ConfigMap', namespace: 'costly', name: 'target' }],
          patchStrategicMerge: { data: { added: 'yes' } },
        },
      }),
    ],
    write: configMap('large-target', 1),
  },
  'large-clone': {
    stored: [
      configMap('source', 70_000),
      onConfigMaps('large-clone', {
        generate: {
          apiVersion: 'v1',
          kind: 'ConfigMap',
          name: 'copy',
          namespace: 'costly',
          synchronize: true,
          clone: { namespace: 'costly', name: 'source' },
        },
      }),
    ],
    write: configMap('large-clone', 1),
  },
  'many-generated': { stored: [generatingMany], write: configMap('many-generated', 5000) },
  'tenant-policy': {
    write: {
      ...classic(
        times(600, (at) => ({
          match: { any: [{ resources: { kinds: ['Secret'] } }] },
          context: [{ name: 'map', configMap: { name: `m${at}`, namespace: 'costly' } }],
          ...pattern,
        })),
      ),
      kind: 'Policy',
      metadata: { name: 'costly', namespace: 'costly' },
    },
  },
  'generate-rules': {
    write: classic(
      times(600, (at) => ({
        generate: { ...generating.generate, name: `made-${at}`, synchronize: true, generateExisting: true },
      })),
    ),
  },
  'many-kinds': {
    write: quiet(
      classic(
        times(1000, (at) => ({
          ...pattern,
          match: { any: [{ resources: { kinds: [at % 2 ? '*' : '*/*'], namespaces: ['costly'], names: [`n${at}`] } }] },
        })),
      ),
    ),
  },
  'wide-exception': {
    stored: [classic(pattern)],
    write: { ...exception(0), spec: { ...exception(0).spec, match: { any: times(1000, selecting) } } },
  },
  'cel-policy': {
    write: {
      apiVersion: 'policies.kyverno.io/v1',
      kind: 'ValidatingPolicy',
      metadata: { name: 'costly' },
      spec: {
        matchConstraints: {
          resourceRules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['pods'] }],
          namespaceSelector: { matchLabels: { a: 'b' } },
        },
        validations: times(400, (at) => ({ expression: `${expression} || size(object.spec.containers) > ${at}` })),
      },
    },
  },
  lookup: {
    stored: [...bulk, onConfigMaps('lookup', listing(denying('{{ length(all.items) }}')))],
    write: configMap('lookup', 1),
  },
  'costly-lookup': {
    stored: [...bulk, onConfigMaps('costly-lookup', listing(denying('{{ length(to_string(all)) }}')))],
    write: configMap('costly-lookup', 1),
  },
  trigger: {
    stored: [configMap('trigger', 70_000), onConfigMaps('trigger', generating)],
    write: configMap('trigger', 70_000, 'w'),
  },
  'hand-over': {
    flags: ['--name', 'thyra', '--handover', 'kyverno'],
    stored: [
      kyvernoWebhook,
      onConfigMaps('hand-over', { mutate: { patchStrategicMerge: { data: { added: 'yes' } } } }),
    ],
    write: configMap('hand-over', 70_000),
  },
};
