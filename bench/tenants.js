// A server whose cluster has many tenants, each with a namespace, a policy and an exception, beside one with a single
// tenant. Both also hold the Pod Security policies. Each has a real API server of its own, and rounds are interleaved.
//
//   node bench/tenants.js [--tenants 10000] [--cel] [--rounds 5] [--seconds 4]
//
// It exits 1 if a verdict is wrong, and prints each figure beside its target.
import { parseArgs } from 'node:util';
import { startControlPlane } from '../test/cluster/control-plane.js';
import { eventually } from '../test/cluster/eventually.js';
import { ensurePrograms } from '../test/cluster/programs.js';
import { enforce, installCrds, startThyra } from '../test/cluster/thyra.js';
import { median, podSecurityPolicies, workloadPods } from './inputs.js';
import { mebibytes, saturate } from './servers.js';

const number = (fallback) => ({ type: 'string', default: String(fallback) });
const options = { tenants: number(10_000), rounds: number(5), seconds: number(4), cel: { type: 'boolean' } };
const { cel, ...given } = parseArgs({ options }).values;
const [tenants, rounds, seconds] = [given.tenants, given.rounds, given.seconds].map(Number);
const EDITS = 21;
const LONG = { timeout: 1_200_000 };

const pods = { kinds: ['Pod'] };
const podRule = { apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['pods'] };

/** A tenant's policy forbids one name for Pods, and its exception spares a Pod with the label `spared`. */
function policyOf(namespace, forbidden = 'forbidden') {
  const metadata = { name: 'tenant', namespace };
  const message = 'the tenant forbids this name';
  if (cel) {
    const validations = [{ expression: `object.metadata.name != '${forbidden}'`, message }];
    const spec = { validationActions: ['Deny'], matchConstraints: { resourceRules: [podRule] }, validations };
    return { apiVersion: 'policies.kyverno.io/v1', kind: 'NamespacedValidatingPolicy', metadata, spec };
  }
  const validate = { failureAction: 'Enforce', message, pattern: { metadata: { name: `!${forbidden}` } } };
  const spec = { rules: [{ name: 'name', match: { any: [{ resources: pods }] }, validate }] };
  return { apiVersion: 'kyverno.io/v1', kind: 'Policy', metadata, spec };
}

function exceptionOf(namespace) {
  const metadata = { name: namespace, namespace: 'thyra' };
  if (cel) {
    const expression = `object.metadata.namespace == '${namespace}' && 'spared' in object.metadata.?labels.orValue({})`;
    const policyRefs = [{ kind: 'NamespacedValidatingPolicy', name: 'tenant' }];
    const spec = { policyRefs, matchConditions: [{ name: 'spared', expression }] };
    return { apiVersion: 'policies.kyverno.io/v1', kind: 'PolicyException', metadata, spec };
  }
  const resources = { ...pods, namespaces: [namespace], selector: { matchLabels: { spared: '*' } } };
  const spec = {
    exceptions: [{ policyName: `${namespace}/tenant`, ruleNames: ['name'] }],
    match: { any: [{ resources }] },
  };
  return { apiVersion: 'kyverno.io/v2', kind: 'PolicyException', metadata, spec };
}

/** This passes Pod Security, so that only a tenant's policy denies. */
const securityContext = {
  runAsNonRoot: true,
  allowPrivilegeEscalation: false,
  capabilities: { drop: ['ALL'] },
  seccompProfile: { type: 'RuntimeDefault' },
};

async function isForbidden(cluster, namespace, name, labels = {}) {
  const pod = { metadata: { name, labels }, spec: { containers: [{ name: 'app', image: 'app:1', securityContext }] } };
  const { body } = await cluster.send('POST', `/api/v1/namespaces/${namespace}/pods?dryRun=All`, pod);
  return body.message?.includes('the tenant forbids') ?? false;
}

const shared = podSecurityPolicies();
const stoppers = [];

async function startSide(count) {
  const cluster = await startControlPlane();
  stoppers.push(cluster.stop);
  await installCrds(cluster);
  await cluster.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'thyra' } });
  let next = 0;
  const fill = async () => {
    while (next < count) {
      const name = `team-${next++}`;
      await cluster.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } });
      await Promise.all([policyOf(name), exceptionOf(name)].map((object) => cluster.create(object)));
    }
  };
  await Promise.all(Array.from({ length: 8 }, fill));
  for (const policy of shared) await cluster.create(policy);
  const started = performance.now();
  const thyra = await startThyra(cluster, { name: 'thyra', namespace: 'thyra', wait: false });
  stoppers.unshift(thyra.stop);
  await eventually(async () => (await thyra.get('/readyz')).status === 200, {
    ...LONG,
    giveUp: () => !thyra.isRunning(),
  });
  const startSeconds = (performance.now() - started) / 1000;
  // Statuses are written in the order of the namespaces' names.
  const last = Array.from({ length: count }, (_, at) => `team-${at}`)
    .sort()
    .at(-1);
  await eventually(async () => !!(await cluster.get(policyOf(last))).status, LONG);
  const verdicts = [
    await isForbidden(cluster, last, 'forbidden'),
    await isForbidden(cluster, last, 'forbidden', { spared: 'yes' }),
  ];
  if (verdicts.join() !== 'true,false') throw new Error(`wrong verdicts in ${last}: ${verdicts}`);
  const sample = workloadPods(300);
  // Every tenant sends requests, so every tenant's plan is built and held.
  const workload = Array.from({ length: tenants }, (_, at) => {
    const pod = sample[at % sample.length];
    return { ...pod, metadata: { ...pod.metadata, namespace: `team-${at % count}` } };
  });
  return { cluster, thyra, workload, startSeconds, rates: [], toDenial: [], toReady: [] };
}

/** Milliseconds from the start of an edit to the first denial that it causes, and to its status. */
async function timeEdit({ cluster, toDenial, toReady }, forbidden) {
  const policy = policyOf('team-0', forbidden);
  const started = performance.now();
  const { metadata } = await cluster.patch(policy, { spec: policy.spec });
  while (!(await isForbidden(cluster, 'team-0', forbidden)));
  toDenial.push(performance.now() - started);
  const generationOf = ({ status }) => (status.conditionStatus ?? status).conditions[0].observedGeneration;
  while (generationOf(await cluster.get(policy)) < metadata.generation);
  toReady.push(performance.now() - started);
}

ensurePrograms(['etcd', 'kube-apiserver']);
try {
  const [one, many] = [await startSide(1), await startSide(tenants)];
  // The first round is for the compiler. `/validate` runs the policies of every kind.
  for (let round = 0; round <= rounds; round++) {
    for (const side of [one, many]) {
      const { rate, failed } = await saturate(`${side.thyra.url}/validate`, side.workload, seconds);
      if (failed > 0) throw new Error(`${failed} reviews got no verdict`);
      if (rate === 0) throw new Error('no review was answered: the machine is too busy, or --seconds too short');
      if (round > 0) side.rates.push(rate);
    }
  }
  for (let edit = 0; edit < EDITS; edit++) for (const side of [one, many]) await timeEdit(side, `name-${edit}`);
  await enforce(many.cluster, policyOf('team-0'));

  const row = (title, field, unit, target) => {
    const ratio = median(many[field].map((value, at) => value / one[field][at]));
    const [small, large] = [one, many].map((side) => `${median(side[field]).toFixed(0)} ${unit}`);
    console.log(`${title.padEnd(24)} ${small.padStart(16)} ${large.padStart(16)}   ${ratio.toFixed(2)}x (${target})`);
  };
  console.log(
    `${(cel ? 'CEL tenants' : 'classic tenants').padEnd(24)} ${'1'.padStart(16)} ${String(tenants).padStart(16)}`,
  );
  row('rate', 'rates', 'a second', 'at least 0.9x');
  row('edit to first denial', 'toDenial', 'ms', 'at most 2x');
  row('edit to Ready', 'toReady', 'ms', 'at most 2x');
  const both = (measure) => [one, many].map((side) => measure(side).padStart(16)).join(' ');
  console.log(
    `${'peak memory'.padEnd(24)} ${both(({ thyra }) => `${mebibytes(thyra.pid(), 'VmHWM')} MiB`)}   (at most 512 MiB)`,
  );
  console.log(`${'start to ready'.padEnd(24)} ${both(({ startSeconds }) => `${startSeconds.toFixed(1)} s`)}`);
} finally {
  for (const stop of stoppers) await stop();
}
