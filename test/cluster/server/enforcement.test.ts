import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { addLabel, clusterPolicy, pod, requireLabel, reviewOf, validatingPolicy } from '../../webhook/fixtures.ts';
import { freePort } from '../child.js';
import { startControlPlane } from '../control-plane.js';
import { eventually } from '../eventually.js';
import { exchange } from '../http.js';
import { enforce, installCrds, leads, startThyra } from '../thyra.js';
import { attempt, configuration, untilAnswer } from './fixtures.ts';

const VALIDATING = configuration('thyra-resource-validating-webhook-cfg');
const SETTINGS = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { namespace: 'thyra', name: 'thyra' } };
const configMap = (name) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name } });
let cluster;
let thyra;

beforeAll(async () => {
  cluster = await startControlPlane();
  await installCrds(cluster);
  thyra = await startThyra(cluster, { name: 'thyra', namespace: 'thyra' });
});
afterAll(() => Promise.all([thyra?.stop(), cluster?.stop()]));
afterEach(async () => {
  for (const path of ['kyverno.io/v1/clusterpolicies', 'policies.kyverno.io/v1/validatingpolicies']) {
    await cluster.request('DELETE', `/apis/${path}`);
  }
  await eventually(async () => expect((await cluster.get(VALIDATING)).webhooks).toBeUndefined());
});

test('a policy is enforced by the time that it is Ready, with its counts and autogen rules', async () => {
  const policy = { ...requireLabel('team'), metadata: { name: 'require-team' } };
  const status = await enforce(cluster, policy);
  expect(await attempt(cluster)).toContain('"validate.thyra.svc-fail" denied the request');
  expect(status.rulecount).toEqual({ validate: 1, mutate: 0, generate: 0, verifyimages: 0 });
  expect(status.autogen.rules.map(({ name }) => name)).toEqual(['autogen-rule', 'autogen-cronjob-rule']);
  await enforce(cluster, addLabel('team'));
  expect((await cluster.create(pod(), { dryRun: 'All' })).metadata.labels).toEqual({ team: 'yes' });
});

test('a review from the address of an ordinary Pod is refused', async () => {
  const body = JSON.stringify(reviewOf(pod()));
  const options = { method: 'POST', headers: { 'content-type': 'application/json' }, body, rejectUnauthorized: false };
  const statusFrom = async (localAddress) =>
    (await exchange(`${thyra.url}/validate`, { ...options, localAddress, agent: false })).status;
  const place = async (podIP, namespace, spec, phase = 'Running') => {
    const name = `at-${podIP}`;
    await cluster.create({ ...pod(), metadata: { namespace, name }, spec: { ...pod().spec, ...spec } });
    const path = `/api/v1/namespaces/${namespace}/pods/${name}`;
    const stored = await cluster.request('GET', path);
    await cluster.request('PUT', `${path}/status`, { ...stored, status: { ...stored.status, phase, podIP } });
  };
  expect(await statusFrom('127.0.0.5')).toBe(200);
  await place('127.0.0.2', 'kube-system');
  await place('127.0.0.3', 'default', { hostNetwork: true });
  await place('127.0.0.4', 'default', {}, 'Succeeded');
  await place('127.0.0.5', 'default');
  await eventually(async () => (await statusFrom('127.0.0.5')) === 403);
  expect(await Promise.all(['127.0.0.2', '127.0.0.3', '127.0.0.4'].map(statusFrom))).toEqual([200, 200, 200]);
  await cluster.request('DELETE', '/api/v1/namespaces/default/pods');
});

test('an invalid policy or exception is refused at apply, with the reason', async () => {
  const badQuery = clusterPolicy('bad', { validate: { message: '{{ lenght(request.object) }}', deny: {} } });
  expect(await attempt(cluster, badQuery)).toMatch(/denied the request: spec.rules\[0\].validate.message.*lenght/);
  expect(await attempt(cluster, validatingPolicy('bad', 'object.'))).toContain('spec.validations[0].expression');
  const webhookConfiguration = { matchConditions: [{ name: 'bad', expression: 'nothing.here' }] };
  expect(await attempt(cluster, requireLabel('team', { webhookConfiguration }))).toContain(
    'spec.webhookConfiguration.matchConditions[0].expression',
  );
  const exception = (expression) => ({
    apiVersion: 'policies.kyverno.io/v1',
    kind: 'PolicyException',
    metadata: { name: 'e', namespace: 'default' },
    spec: { policyRefs: [{ kind: 'ValidatingPolicy', name: 'p' }], matchConditions: [{ name: 'c', expression }] },
  });
  expect(await attempt(cluster, exception('1 +'))).toContain('denied the request');
});

test('an exception counts only from the allowed namespace', async () => {
  await enforce(cluster, requireLabel('team'));
  const exception = (namespace, names) => ({
    apiVersion: 'kyverno.io/v2',
    kind: 'PolicyException',
    metadata: { name: 'spare', namespace },
    spec: {
      exceptions: [{ policyName: 'require-team', ruleNames: ['rule'] }],
      match: { any: [{ resources: { kinds: ['Pod'], names } }] },
    },
  });
  const stray = exception('default', ['web']);
  expect((await cluster.send('POST', await cluster.collectionPath(stray), stray)).warnings.join()).toContain(
    'no effect',
  );
  await cluster.apply(exception('thyra', ['spared']));
  await untilAnswer(cluster, { ...pod(), metadata: { name: 'spared' } }, 'admitted');
  expect(await attempt(cluster)).toContain('needs team');
});

test('a rule that the filters leave with no request says so when it is applied', async () => {
  const warningsFor = async (policy) =>
    (await cluster.send('POST', `${await cluster.collectionPath(policy)}?dryRun=All`, policy)).warnings.join();
  const classic = (...kinds) => {
    const rules = [{ ...requireLabel('any').spec.rules[0], match: { any: [{ resources: { kinds } }] } }];
    return { ...requireLabel('any'), spec: { rules } };
  };
  const resourceRules = [{ apiGroups: [''], apiVersions: ['v1'], operations: ['UPDATE'], resources: ['events'] }];
  const unseen = [
    classic('Event'),
    validatingPolicy('events', 'true', { matchConstraints: { resourceRules } }),
    { ...classic('Pod'), kind: 'Policy', metadata: { name: 'system', namespace: 'kube-system' } },
  ];
  for (const policy of unseen) expect(await warningsFor(policy)).toContain('NOT ENFORCED');
  for (const policy of [classic('Pod'), classic('Node'), classic('Deployment', 'ReplicaSet'), classic('*')]) {
    expect(await warningsFor(policy)).not.toContain('NOT ENFORCED');
  }
});

test('a Node is judged by a rule that names its kind, and by no wildcard', async () => {
  const rules = ['Node', '*'].map((kind, at) => ({
    name: ['named', 'wildcard'][at],
    match: { any: [{ resources: { kinds: [kind], names: ['worker'] } }] },
    validate: { failureAction: 'Enforce', deny: {} },
  }));
  await enforce(cluster, { ...requireLabel('any'), spec: { background: false, rules } });
  const node = { apiVersion: 'v1', kind: 'Node', metadata: { name: 'worker' } };
  await untilAnswer(cluster, node, 'named');
  expect(await attempt(cluster, node)).not.toContain('wildcard');
});

test('a selector that the API server refuses holds up no policy', async () => {
  const odd = validatingPolicy('odd', 'false');
  odd.spec.matchConstraints.objectSelector = { matchExpressions: [{ key: 'not a key', operator: 'DoesNotExist' }] };
  await enforce(cluster, odd);
  await enforce(cluster, requireLabel('team'));
  expect(await attempt(cluster)).toContain('needs team');
  expect(await attempt(cluster, configMap('a'))).toContain('odd says no');
});

test('a policy reaches a kind that is defined later, and a deleted configuration is put back', async () => {
  const match = { any: [{ resources: { kinds: ['Widget'] } }] };
  expect(await attempt(cluster, clusterPolicy('early', { match, validate: { deny: {} } }))).toContain('no kind Widget');
  await enforce(cluster, clusterPolicy('widgets', { match, mutate: addLabel('seen').spec.rules[0].mutate }));
  await enforce(cluster, requireLabel('team'));
  await cluster.apply({
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: 'widgets.example.test' },
    spec: {
      group: 'example.test',
      scope: 'Namespaced',
      names: { kind: 'Widget', plural: 'widgets' },
      versions: [{ name: 'v1', served: true, storage: true, schema: { openAPIV3Schema: { type: 'object' } } }],
    },
  });
  const widget = { apiVersion: 'example.test/v1', kind: 'Widget', metadata: { name: 'w' } };
  await eventually(async () => (await cluster.create(widget, { dryRun: 'All' })).metadata.labels.seen === 'yes');
  await cluster.delete(VALIDATING);
  await eventually(async () => expect((await cluster.get(VALIDATING)).webhooks).toHaveLength(1));
});

test('a policy about Pods validates and mutates the template of a custom workload that it names', async () => {
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  await cluster.apply({
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: 'rollouts.example.test' },
    spec: {
      group: 'example.test',
      scope: 'Namespaced',
      names: { kind: 'Rollout', plural: 'rollouts' },
      versions: [{ name: 'v1alpha1', served: true, storage: true, schema }],
    },
  });
  const rollout = (fields) => ({
    apiVersion: 'example.test/v1alpha1',
    kind: 'Rollout',
    metadata: { name: 'web' },
    spec: { template: { spec: { ...pod().spec, ...fields } } },
  });
  await untilAnswer(cluster, rollout(), 'admitted');
  const validating = validatingPolicy('no-host-network', '!has(object.spec.hostNetwork)');
  const shared = {
    matchConstraints: {
      resourceRules: [{ ...validating.spec.matchConstraints.resourceRules[0], resources: ['pods'] }],
    },
    matchConditions: [{ name: 'linux', expression: '!has(object.spec.os)' }],
    autogen: { podControllers: { controllers: ['rollouts.v1alpha1.example.test'] } },
  };
  const jsonPatch = { expression: "[JSONPatch{op: 'add', path: '/spec/hostname', value: 'web'}]" };
  const mutations = [{ patchType: 'JSONPatch', jsonPatch }];
  const mutating = { ...validating, kind: 'MutatingPolicy', spec: { ...shared, mutations } };
  try {
    await enforce(cluster, { ...validating, spec: { ...validating.spec, ...shared } });
    await enforce(cluster, mutating);
    await untilAnswer(cluster, rollout({ hostNetwork: true }), 'no-host-network');
    expect(await attempt(cluster, rollout({ hostNetwork: true, os: { name: 'windows' } }))).toBe('admitted');
    await eventually(async () =>
      expect((await cluster.create(rollout(), { dryRun: 'All' })).spec).toEqual(rollout({ hostname: 'web' }).spec),
    );
  } finally {
    await cluster.delete(mutating);
  }
});

test('settings are reloaded live, and broken ones change nothing', async () => {
  await enforce(cluster, requireLabel('team'));
  await cluster.apply({ ...SETTINGS, data: { excludeUsernames: 'kubernetes-*' } });
  await untilAnswer(cluster, pod(), 'admitted');
  await cluster.apply({ ...SETTINGS, data: { webhooks: '{' } });
  await eventually(() => thyra.log().includes('kept the last good settings'));
  expect(await attempt(cluster)).toBe('admitted');
  await cluster.delete(SETTINGS);
  await untilAnswer(cluster, pod(), 'needs team');
});

test('a policy gets its conditions back once settings that the API server refused are mended', async () => {
  const matchConditions = [{ name: 'never', expression: 'false' }];
  await enforce(cluster, requireLabel('team', { webhookConfiguration: { matchConditions } }));
  await cluster.apply({ ...SETTINGS, data: { matchConditions: '[{"name": "bad", "expression": "nothing.here"}]' } });
  await eventually(() => thyra.log().includes('nothing.here'));
  await cluster.apply({ ...SETTINGS, data: { matchConditions: '[{"name": "good", "expression": "true"}]' } });
  await eventually(async () =>
    expect((await cluster.get(VALIDATING)).webhooks[0].matchConditions.map(({ name }) => name)).toEqual([
      'never',
      'good',
    ]),
  );
  await cluster.delete(SETTINGS);
});

test('a policy whose failurePolicy changes while there is no leader stays enforced', async () => {
  const lease = { ...SETTINGS, apiVersion: 'coordination.k8s.io/v1', kind: 'Lease' };
  await enforce(cluster, requireLabel('team', { failurePolicy: 'Ignore' }));
  await cluster.patch(lease, { spec: { holderIdentity: 'gone', leaseDurationSeconds: 600 } });
  try {
    await eventually(() => !leads(thyra));
    await cluster.apply(requireLabel('team', { failurePolicy: 'Fail' }));
    // Longer than the shortest handover.
    await sleep(3500);
    expect(await attempt(cluster)).toContain('"validate.thyra.svc-ignore" denied');
  } finally {
    await cluster.delete(lease);
  }
  await untilAnswer(cluster, pod(), '"validate.thyra.svc-fail" denied');
});

test('a policy that was stored invalid says so in its status and in the metrics', async () => {
  await thyra.kill('SIGTERM');
  await cluster.delete(configuration('thyra-policy-validating-webhook-cfg'));
  const policy = await eventually(() => cluster.apply(validatingPolicy('unjudged', 'object.')));
  await thyra.start();
  await eventually(async () => expect((await cluster.get(policy)).status.conditionStatus.ready).toBe(false));
  expect((await thyra.get('/metrics')).text).toMatch(/^thyra_policy_invalid.*"unjudged",earlier_enforced="false"} 1$/m);
});

test('a denial becomes an Event on the policy', async () => {
  await enforce(cluster, requireLabel('told'));
  await expect(cluster.create(pod())).rejects.toThrow('needs told');
  await eventually(async () =>
    expect(await cluster.list('events.k8s.io/v1', 'Event')).toContainEqual(
      expect.objectContaining({
        action: 'Resource Blocked',
        regarding: expect.objectContaining({ name: 'require-told' }),
      }),
    ),
  );
});

test.each([
  [
    'watched',
    { kubernetesResource: { version: 'v1', resource: 'configmaps', namespace: 'default' } },
    '[].metadata.name',
  ],
  [
    'polled',
    { apiCall: { urlPath: '/api/v1/namespaces/default/configmaps', refreshInterval: '1s' } },
    'items[].metadata.name',
  ],
])('a %s GlobalContextEntry follows the cluster', async (name, source, jmesPath) => {
  const spec = { ...source, projections: [{ name: 'names', jmesPath }] };
  const entry = { apiVersion: 'kyverno.io/v2', kind: 'GlobalContextEntry', metadata: { name }, spec };
  await cluster.apply(entry);
  await eventually(async () => expect((await cluster.get(entry)).status.lastRefreshTime).toBeDefined());
  const conditions = { all: [{ key: name, operator: 'AnyNotIn', value: '{{ names }}' }] };
  const context = [{ name: 'names', globalReference: { name: `${name}.names` } }];
  await cluster.apply(configMap('other'));
  await enforce(
    cluster,
    clusterPolicy(name, { context, validate: { failureAction: 'Enforce', message: 'absent', deny: { conditions } } }),
  );
  await untilAnswer(cluster, pod(), 'absent');
  await cluster.create(configMap(name));
  await untilAnswer(cluster, pod(), 'admitted');
});

test('a server that cannot load its policies is live, is not ready, and answers no review', async () => {
  await cluster.apply({ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'powerless' } });
  const kubeconfig = await cluster.serviceAccountKubeconfig('default', 'powerless');
  const probes = `127.0.0.1:${await freePort()}`;
  const blind = await startThyra(cluster, {
    name: 'blind',
    kubeconfig,
    wait: false,
    flags: ['--probe-listen', probes],
  });
  try {
    await eventually(() => blind.log().includes('forbidden'));
    expect((await exchange(`http://${probes}/livez`)).status).toBe(200);
    expect((await exchange(`http://${probes}/readyz`)).status).toBe(503);
    await expect(blind.get('/validate')).rejects.toThrow('ECONNREFUSED');
  } finally {
    await blind.stop();
  }
});

test('a server in shadow logs, and neither blocks nor writes anything but its own objects', async () => {
  await thyra.stop('SIGTERM');
  for (const name of ['policy', 'resource'])
    await cluster.delete(configuration(`thyra-${name}-validating-webhook-cfg`));
  await cluster.delete(configuration('thyra-resource-mutating-webhook-cfg', 'Mutating'));
  const shadow = await startThyra(cluster, { name: 'trial', namespace: 'trial', flags: ['--shadow'] });
  try {
    await eventually(() => cluster.apply([requireLabel('shadowed'), addLabel('shadowed')]));
    await eventually(async () => {
      await cluster.create(pod(), { dryRun: 'All' });
      expect(shadow.log()).toMatch(/would have mutated[^]*would have denied/);
    });
    expect((await cluster.create(pod())).metadata.labels).toBeUndefined();
  } finally {
    await shadow.stop('SIGTERM');
  }
  const configurations = await cluster.list(VALIDATING.apiVersion, VALIDATING.kind);
  expect(configurations).toMatchObject([{ webhooks: [{ failurePolicy: 'Ignore' }] }]);
  expect((await cluster.get(requireLabel('shadowed'))).status).toBeUndefined();
  expect(JSON.stringify(await cluster.list('events.k8s.io/v1', 'Event'))).not.toContain('shadowed');
  expect(JSON.stringify(await cluster.list('wgpolicyk8s.io/v1alpha2', 'PolicyReport'))).not.toContain('shadowed');
  thyra = await startThyra(cluster, { name: 'thyra', namespace: 'thyra' });
});

test('a large policy is linted and enforced, and one that is too costly to compile is refused by its limit', async () => {
  const [rule] = requireLabel('team').spec.rules;
  const misspelt = { ...rule, name: 'misspelt', validate: { pattern: { metadata: { lables: { team: '?*' } } } } };
  const rules = [...Array.from({ length: 60 }, (_, at) => ({ ...rule, name: `rule-${at}` })), misspelt];
  const large = { ...requireLabel('team'), spec: { rules } };
  const { warnings } = await cluster.send('POST', `${await cluster.collectionPath(large)}?dryRun=All`, large);
  expect(warnings.join()).toContain('lables');
  await enforce(cluster, large);
  expect(await attempt(cluster)).toContain('rule-59');
  const name = Array.from({ length: 100_000 }, (_, at) => `n${at}`).join('|');
  const costly = clusterPolicy('costly', { validate: { pattern: { metadata: { name } } } });
  expect(await attempt(cluster, costly)).toContain('rule rule takes more than the limit of 500000 steps to compile');
});
