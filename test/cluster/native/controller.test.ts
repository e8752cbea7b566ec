import { afterAll, beforeAll, expect, test } from 'vitest';
import { pod, requireLabel, validatingPolicy } from '../../webhook/fixtures.ts';
import { startControlPlane } from '../control-plane.js';
import { eventually } from '../eventually.js';
import { attempt, configuration, untilAnswer } from '../server/fixtures.ts';
import { enforce, installCrds, startThyra } from '../thyra.js';

const OPT_IN = { 'thyra.io/generate-native': 'true' };
const native = (name, kind = 'ValidatingAdmissionPolicy') => ({
  apiVersion: 'admissionregistration.k8s.io/v1',
  kind,
  metadata: { name },
});
const configMap = (name, namespace = 'default') => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name, namespace },
});
const asking = (name, expression, spec) =>
  validatingPolicy(name, expression, { autogen: { validatingAdmissionPolicy: { enabled: true } }, ...spec });
const exception = (name, policy, expression, more = {}, namespace = 'thyra') => ({
  apiVersion: 'policies.kyverno.io/v1',
  kind: 'PolicyException',
  metadata: { name, namespace },
  spec: {
    policyRefs: [{ kind: 'ValidatingPolicy', name: policy }],
    matchConditions: [{ name: 'c', expression }],
    ...more,
  },
});
const apiServerFlags = [];
let cluster;
let thyra;

const webhooks = async (stage = 'Validating') =>
  (await cluster.get(configuration(`thyra-resource-${stage.toLowerCase()}-webhook-cfg`, stage))).webhooks;
const statusOf = async (policy) => {
  const { status } = await cluster.get(policy);
  return status.validatingadmissionpolicy ?? { generated: status.generated, message: status.conditionStatus.message };
};
const untilNative = (policy, stage) =>
  eventually(async () => (await statusOf(policy)).generated && (await webhooks(stage)) === undefined);
const untilRefused = (policy, text) =>
  eventually(async () =>
    expect(await statusOf(policy)).toEqual({ generated: false, message: expect.stringContaining(text) }),
  );

/** Tries a resource over and over while `change` runs, and gives how often it got in. */
async function admittedDuring(resource, change) {
  let [isDone, admitted] = [false, 0];
  const changing = change().finally(() => (isDone = true));
  while (!isDone) if ((await attempt(cluster, resource)) === 'admitted') admitted++;
  await changing;
  return admitted;
}

beforeAll(async () => {
  cluster = await startControlPlane({ controllers: true, prepare: installCrds, apiServerFlags });
  await cluster.apply({ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'default' } });
  thyra = await startThyra(cluster, { name: 'thyra', namespace: 'thyra' });
});
afterAll(() => Promise.all([thyra?.stop(), cluster?.stop()]));

test('a policy moves to the API server and back with no gap, and its drift is repaired', async () => {
  const plain = { ...requireLabel('team'), metadata: { name: 'team' } };
  const policy = { ...plain, metadata: { name: 'team', annotations: OPT_IN } };
  const [generated, binding] = [native('cpol-team'), native('cpol-team-binding', 'ValidatingAdmissionPolicyBinding')];
  await enforce(cluster, plain);
  expect(await admittedDuring(pod(), () => cluster.apply(policy).then(() => untilNative(policy)))).toBe(0);
  expect(await attempt(cluster)).toContain("ValidatingAdmissionPolicy 'cpol-team'");
  expect(await attempt(cluster, pod({ team: 'a' }))).toBe('admitted');
  expect(await attempt(cluster, pod({}, 'kube-system'))).toBe('admitted');
  expect(await cluster.get(native('thyra-load-probe'))).toBeUndefined();

  const { spec, metadata } = await cluster.get(generated);
  const tampered = {
    metadata: { ownerReferences: null, labels: null },
    spec: { validations: [{ expression: 'true' }] },
  };
  await cluster.patch(generated, tampered);
  await cluster.delete(binding);
  const { labels, ownerReferences } = metadata;
  await eventually(async () =>
    expect(await cluster.get(generated)).toMatchObject({ spec, metadata: { labels, ownerReferences } }),
  );
  await eventually(async () => Boolean(await cluster.get(binding)));
  await untilAnswer(cluster, pod(), 'ValidatingAdmissionPolicy');
  await untilNative(policy);

  const optOut = () => cluster.apply(plain).then(() => untilAnswer(cluster, pod(), 'admission webhook'));
  expect(await admittedDuring(pod(), optOut)).toBe(0);
  await untilRefused(policy, 'not enabled');
  await eventually(async () => !(await cluster.get(generated)) && !(await cluster.get(binding)));
  await cluster.delete(policy);
});

test('exceptions exempt only what they list, only from allowed namespaces, and only until they expire', async () => {
  const policy = asking('spared', "!object.metadata.name.startsWith('bad')");
  await cluster.apply([
    exception('stray', 'spared', 'true', {}, 'default'),
    exception('public', 'spared', "namespaceObject.metadata.name == 'default' && object.metadata.name == 'bad-a'"),
    policy,
  ]);
  await untilNative(policy);
  expect(await attempt(cluster, configMap('bad-a'))).toBe('admitted');
  expect(await attempt(cluster, configMap('bad-b'))).toContain('spared says no');

  const expiresAt = new Date(Date.now() + 86_400_000).toISOString().replace(/\.\d+/, '');
  const brief = exception('brief', 'spared', "object.metadata.name == 'bad-b'", { expiresAt });
  await cluster.apply(brief);
  await untilRefused(policy, 'would not let it expire');
  await untilAnswer(cluster, configMap('bad-b'), 'admitted');
  await cluster.patch(brief, { spec: { expiresAt: '2020-01-01T00:00:00Z' } });
  await untilNative(policy);
  expect(await attempt(cluster, configMap('bad-b'))).toContain('ValidatingAdmissionPolicy');
  await cluster.delete(policy);
  await eventually(async () => !(await cluster.get(native('vpol-spared'))));
});

test("a policy stays in the webhook if its name is another's, or the API server refuses it", async () => {
  const { matchConstraints } = asking('taken').spec;
  const theirs = await cluster.apply({
    ...native('vpol-taken'),
    metadata: { name: 'vpol-taken', labels: { 'app.kubernetes.io/managed-by': 'thyra' } },
    spec: { matchConstraints, validations: [{ expression: 'true' }] },
  });
  const overlapping = { resourceRules: [{ ...matchConstraints.resourceRules[0], resources: ['*', 'configmaps'] }] };
  const [taken, odd] = [
    asking('taken', "object.metadata.name != 'a'"),
    asking('odd', "object.metadata.name != 'b'", { matchConstraints: overlapping }),
  ];
  await cluster.apply([taken, odd]);
  await untilRefused(taken, "is not this policy's");
  await untilRefused(odd, 'is invalid');
  expect((await cluster.get(theirs)).spec).toEqual(theirs.spec);
  await untilAnswer(cluster, configMap('a'), 'admission webhook');
  await untilAnswer(cluster, configMap('b'), 'admission webhook');
  await Promise.all([taken, odd].map((each) => cluster.delete(each)));
});

test('native forms validate and mutate while the engine is down, and survive its return', async () => {
  const validating = asking('down', "object.metadata.name != 'bad'");
  const expression = "Object{metadata: Object.metadata{labels: {'seen': 'yes'}}}";
  const mutating = {
    ...validating,
    kind: 'MutatingPolicy',
    metadata: { name: 'seen', annotations: OPT_IN },
    spec: {
      matchConstraints: validating.spec.matchConstraints,
      mutations: [{ patchType: 'ApplyConfiguration', applyConfiguration: { expression } }],
    },
  };
  await cluster.apply([validating, mutating]);
  await Promise.all([untilNative(validating), untilNative(mutating, 'Mutating')]);
  const { metadata } = await cluster.get(native('vpol-down'));
  await thyra.kill();
  expect(await attempt(cluster, configMap('bad'))).toContain('down says no');
  expect((await cluster.create(configMap('good'), { dryRun: 'All' })).metadata.labels).toEqual({ seen: 'yes' });

  await cluster.delete(native('vpol-down-binding', 'ValidatingAdmissionPolicyBinding'));
  await thyra.start();
  await eventually(async () =>
    Boolean(await cluster.get(native('vpol-down-binding', 'ValidatingAdmissionPolicyBinding'))),
  );
  expect((await cluster.get(native('vpol-down'))).metadata).toMatchObject({ uid: metadata.uid, generation: 1 });
});

test('a policy stays in the webhook while the API server stores native policies but runs none', async () => {
  apiServerFlags.push('--disable-admission-plugins=ValidatingAdmissionPolicy');
  await cluster.restartApiServer();
  const policy = asking('idle', "object.metadata.name != 'idle'");
  await eventually(() => cluster.apply(policy));
  await untilAnswer(cluster, configMap('idle'), 'admission webhook');
  expect(await admittedDuring(configMap('idle'), () => untilRefused(policy, 'not known to be active'))).toBe(0);
  expect(await cluster.get(native('vpol-idle-binding', 'ValidatingAdmissionPolicyBinding'))).toBeDefined();
  expect(await attempt(cluster, configMap('idle'))).toContain('admission webhook');
});
