import { generateKeyPairSync } from 'node:crypto';
import { expect, test } from 'vitest';
import { convertPolicy } from '../../src/convert/convert.ts';
import { compile } from '../../src/engine/compile.ts';
import { classic, convert, deployment, engineOf, pod } from './harness.ts';

const mutated = (mutate, resource) => engineOf(convert(classic({ mutate }))).run(resource).patched;
const two = [
  { name: 'app', image: 'a:1' },
  {
    name: 'log',
    image: 'b:latest',
    env: [
      { name: 'A', value: '1' },
      { name: 'PROXY', value: 'old' },
    ],
  },
];

test('a merge makes missing parents, adds only what is absent, and reaches into controllers', () => {
  const patchStrategicMerge = { spec: { securityContext: { '+(runAsUser)': 1000, fsGroup: 2 } } };
  expect(mutated({ patchStrategicMerge }, pod({ securityContext: { runAsUser: 5 } })).spec.securityContext).toEqual({
    runAsUser: 5,
    fsGroup: 2,
  });
  expect(mutated({ patchStrategicMerge }, deployment()).spec.template.spec.securityContext).toEqual({
    runAsUser: 1000,
    fsGroup: 2,
  });
});

test('a merge changes the items that meet its anchors, and merges lists by key', () => {
  const patchStrategicMerge = {
    spec: { containers: [{ '(image)': '*:latest', env: [{ name: 'PROXY', value: 'new' }] }] },
  };
  expect(mutated({ patchStrategicMerge }, pod({ containers: two })).spec.containers).toEqual([
    two[0],
    {
      ...two[1],
      env: [
        { name: 'A', value: '1' },
        { name: 'PROXY', value: 'new' },
      ],
    },
  ]);
});

test('a loop patches each item of its own list', () => {
  const patchStrategicMerge = {
    spec: { containers: [{ name: '{{ element.name }}', image: 'mirror/{{ element.image }}' }] },
  };
  const { containers } = mutated(
    { foreach: [{ list: 'request.object.spec.containers', patchStrategicMerge }] },
    pod({ containers: two }),
  ).spec;
  expect(containers.map(({ image }) => image)).toEqual(['mirror/a:1', 'mirror/b:latest']);
});

test('a JSON Patch in a descending loop removes the right items', () => {
  const preconditions = { all: [{ key: 'hostPath', operator: 'AnyIn', value: '{{ element.keys(@) }}' }] };
  const foreach = [
    {
      list: 'request.object.spec.volumes[]',
      order: 'Descending',
      preconditions,
      patchesJson6902: '- {op: remove, path: "/spec/volumes/{{elementIndex}}"}',
    },
  ];
  const volumes = [{ name: 'a', hostPath: { path: '/' } }, { name: 'b' }, { name: 'c', hostPath: { path: '/' } }];
  expect(mutated({ foreach }, pod({ volumes })).spec.volumes).toEqual([{ name: 'b' }]);
});

test('a rule with a target changes the resource that its trigger names', () => {
  const mutate = {
    targets: [{ apiVersion: 'v1', kind: 'Secret', name: '{{ request.object.metadata.name }}', namespace: 'ops' }],
    patchStrategicMerge: { metadata: { labels: { from: '{{ request.namespace }}' } } },
  };
  const ports = {
    getResource: ({ name, namespace }) => ({ apiVersion: 'v1', kind: 'Secret', metadata: { name, namespace } }),
  };
  const { results } = engineOf(convert(classic({ mutate }))).run(pod(), {}, ports);
  expect(results[0].outcome.target.after.metadata).toEqual({ name: 'web', namespace: 'ops', labels: { from: 'shop' } });
});

test('generated data and clones land in the namespace that the rule names', () => {
  const place = {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    namespace: '{{ request.object.metadata.name }}',
    synchronize: true,
  };
  const rules = [
    {
      name: 'data',
      generate: { ...place, name: 'own', data: { data: { team: '{{ request.object.metadata.name }}' } } },
    },
    { name: 'copy', generate: { ...place, name: 'shared', clone: { namespace: 'ops', name: 'shared' } } },
  ];
  const policies = convert(classic(rules, {}, ['Namespace']));
  const ports = {
    getResource: ({ name, namespace }) => ({
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { name, namespace },
      data: { a: 'b' },
    }),
  };
  const { results } = engineOf(policies).run(
    { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'shop' } },
    {},
    ports,
  );
  expect(policies.map(({ spec }) => spec.evaluation.synchronize.enabled)).toEqual([true, true]);
  expect(results.flatMap(({ outcome }) => outcome.generated.map(({ resource }) => resource))).toMatchObject([
    { metadata: { name: 'own', namespace: 'shop' }, data: { team: 'shop' } },
    { metadata: { name: 'shared', namespace: 'shop' }, data: { a: 'b' } },
  ]);
});

test('a cleanup policy deletes the same resources', () => {
  const conditions = { all: [{ key: "{{ target.status.phase || '' }}", operator: 'Equals', value: 'Failed' }] };
  const spec = {
    schedule: '0 * * * *',
    match: { any: [{ resources: { kinds: ['Pod'], namespaces: ['shop'] } }] },
    conditions,
  };
  const { run } = engineOf(
    convert({ apiVersion: 'kyverno.io/v2', kind: 'ClusterCleanupPolicy', metadata: { name: 'failed' }, spec }),
  );
  const deletes = (phase, namespace) =>
    run({ ...pod({}, { namespace }), status: { phase } }).results.some(({ outcome }) => outcome.deletes);
  expect([deletes('Failed', 'shop'), deletes('Running', 'shop'), deletes('Failed', 'bank')]).toEqual([
    true,
    false,
    false,
  ]);
});

test('image verification keeps its key, its identity and its conditions', () => {
  const publicKeys = generateKeyPairSync('ec', { namedCurve: 'P-256' }).publicKey.export({
    type: 'spki',
    format: 'pem',
  });
  const keyless = {
    issuer: 'https://issuer.example',
    subject: 'https://example.com/*',
    rekor: { url: 'https://rekor.sigstore.dev' },
  };
  const attestations = [
    {
      type: 'https://example.com/scan',
      attestors: [{ entries: [{ keyless }] }],
      conditions: [{ all: [{ key: '{{ result }}', operator: 'Equals', value: 'clean' }] }],
    },
  ];
  const verifyImages = [
    { imageReferences: ['ghcr.io/shop/*'], attestors: [{ entries: [{ keys: { publicKeys } }] }], attestations },
  ];
  const { resources, evidence, diagnostics } = convertPolicy({ value: classic({ verifyImages }) });
  expect(diagnostics).toEqual([]);
  expect(resources[0].spec.attestors).toMatchObject([
    { cosign: { key: { data: publicKeys } } },
    { cosign: { keyless: { identities: [{ subjectRegExp: '(?s)^https://example\\.com/.*$' }] } } },
  ]);
  expect(evidence.acted).toBeGreaterThan(0);
});

test('a generating policy names the rule whose resources it takes over', () => {
  const generate = { apiVersion: 'v1', kind: 'ConfigMap', name: 'a', namespace: 'b', data: { data: { a: 'b' } } };
  expect(convert(classic({ generate }, {}, ['Namespace']))[0].metadata.annotations).toEqual({
    'thyra.io/migrated-from': 'ClusterPolicy/example/check',
  });
});

const signedBy = (entries, more) => [{ imageReferences: ['ghcr.io/shop/*'], attestors: [{ entries }], ...more }];
const kms = 'awskms:///alias/images';

test('keys in a key service, a Secret and a variable are kept', () => {
  const context = [{ name: 'keys', configMap: { name: 'keys', namespace: 'ops' } }];
  const entries = [{ kms }, { secret: { namespace: 'ops', name: 'cosign' } }, { publicKeys: '{{ keys.data.shop }}' }];
  const [{ spec }] = convert(classic({ context, verifyImages: signedBy(entries.map((keys) => ({ keys }))) }));
  expect(spec.attestors.map(({ cosign }) => cosign.key)).toEqual([
    { kms },
    { kms: 'k8s://ops/cosign' },
    { expression: 'variables.keys.data.shop' },
  ]);
});

test('a skipped image needs no signature, and its tag exempts no other digest', () => {
  const skipImageReferences = ['ghcr.io/shop/legacy*', 'ghcr.io/shop/app:debug'];
  const policy = classic({ verifyImages: signedBy([{ keys: { kms } }], { skipImageReferences }) });
  const signatures = {
    resolve: () => ({ digest: `sha256:${'1'.repeat(64)}` }),
    verify: () => ({ refused: 'unsigned' }),
  };
  const images = ['legacy:1', 'app:debug', 'app:1', `app:debug@sha256:${'2'.repeat(64)}`];
  for (const { verdict } of [engineOf([policy]), engineOf(convert(policy))]) {
    const verdictOn = (image) =>
      verdict(pod({ containers: [{ name: 'a', image: `ghcr.io/shop/${image}` }] }), {}, { images: { signatures } });
    expect(images.map(verdictOn)).toEqual(['ok', 'ok', 'fail', 'fail']);
  }
});

test('a Notary attestor loses none of its demands', () => {
  const certificates = { cert: 'PEM', ctlog: { tsaCertChain: 'TSA' } };
  const notary = (attestor) =>
    convert(classic({ verifyImages: signedBy([attestor], { type: 'Notary' }) }), { check: false });
  expect(notary({ certificates })[0].spec.attestors[0].notary).toEqual({
    certs: { value: 'PEM' },
    tsaCerts: { value: 'TSA' },
  });
  expect(() => notary({ certificates, annotations: { stage: 'production' } })).toThrow('for a Notary attestor');
});

test('the hash that was written wins over the one that the API server fills in', () => {
  const attestor = { keys: { kms, signatureAlgorithm: 'sha256' }, signatureAlgorithm: 'sha512' };
  const [{ spec }] = convert(classic({ verifyImages: signedBy([attestor]) }), { check: false });
  expect(spec.attestors[0].cosign.key.hashAlgorithm).toBe('sha512');
});

test('an exception to Pod Security controls lifts no rule of another type', () => {
  const spec = {
    exceptions: [{ policyName: 'example', ruleNames: ['*'] }],
    match: { any: [{ resources: { kinds: ['Pod'] } }] },
    podSecurity: [{ controlName: 'Host Namespaces' }],
  };
  const exceptions = [
    { apiVersion: 'kyverno.io/v2', kind: 'PolicyException', metadata: { name: 'a', namespace: 'b' }, spec },
  ];
  const resources = convert(classic({ verifyImages: signedBy([{ keys: { kms } }]) }), { exceptions, check: false });
  expect(resources.map(({ kind }) => kind)).toEqual(['ImageValidatingPolicy']);
});

test.each([
  [{}, {}],
  [{ skipBackgroundRequests: false }, { mutateExistingOnPolicyUpdate: true }],
  [{ match: { any: [{ resources: { kinds: ['ConfigMap'], operations: ['DELETE'] } }] } }, {}],
])('a rule with targets runs on the same occasions as before: %j', (rule, more) => {
  const targets = [{ apiVersion: 'v1', kind: 'Secret', name: 'keys', namespace: 'ops' }];
  const mutate = { targets, patchStrategicMerge: { metadata: { labels: { a: 'b' } } }, ...more };
  const policy = classic({ mutate, ...rule }, {}, ['ConfigMap']);
  const [before, after] = [policy, convert(policy)[0]].map((value) => {
    const { runsOnDelete, onPolicyUpdate, skipBackgroundRequests } = compile([{ value }]).policies[0].rules[0].work;
    return { runsOnDelete, onPolicyUpdate, skipBackgroundRequests };
  });
  expect(after).toEqual(before);
});

test('a user of Kyverno is warned that it does not hand over what was generated', () => {
  const generate = {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    name: 'a',
    namespace: 'b',
    synchronize: true,
    data: { data: {} },
  };
  const warnings = (options) =>
    convertPolicy({ value: classic({ generate }, {}, ['Namespace']) }, { ...options, check: false }).diagnostics;
  expect(warnings({})).toEqual([]);
  expect(warnings({ kyvernoVersion: '1.20' })[0].message).toContain('orphanDownstreamOnPolicyDelete');
});

test('a generate rule that fails open still does so', () => {
  const generate = { apiVersion: 'v1', kind: 'ConfigMap', name: 'a', namespace: 'shop', data: { data: {} } };
  const annotationOf = (spec) =>
    convert(classic({ generate }, spec, ['Namespace']), { check: false })[0].metadata.annotations[
      'thyra.io/failure-policy'
    ];
  expect([annotationOf({ failurePolicy: 'Ignore' }), annotationOf({})]).toEqual(['Ignore', undefined]);
});
