// A server whose cluster has many tenants, each with a namespace, a policy and an exception, beside one with none. Both
// also hold the Pod Security policies, and get the same requests. Each has a real API server, and rounds are interleaved.
//
//   node bench/tenants.js [--tenants 10000] [--cel] [--rounds 7] [--seconds 4]
//
// It exits 1 if a verdict is wrong, and prints each figure beside its target.
import { Agent } from 'node:https';
import { program } from 'commander';
import { inParallel } from '../test/cluster/background/fixtures.js';
import { startControlPlane } from '../test/cluster/control-plane.js';
import { eventually } from '../test/cluster/eventually.js';
import { ensurePrograms } from '../test/cluster/programs.js';
import { enforce, installCrds, startThyra } from '../test/cluster/thyra.js';
import { namespaceNamed, storeDirectly } from './etcd.js';
import { creationOf, median, medianRatio, podSecurityPolicies, workloadPods } from './inputs.js';
import { DENIAL, exceptionFor, namePolicy, tenantPod } from './inputs/tenants.js';
import { mebibytes, post, saturate } from './servers.js';

const { tenants, cel, rounds, seconds } = program
  .option('--tenants <count>', 'namespaces', Number, 10_000)
  .option('--cel', 'use the CEL kinds')
  .option('--rounds <count>', 'rounds of load', Number, 7)
  .option('--seconds <count>', 'the length of a round', Number, 4)
  .parse()
  .opts();

const EDITS = 21;
const LONG = { timeout: 1_200_000 };

// The server writes statuses in the order of the namespaces' names.
const teams = Array.from({ length: tenants }, (_, at) => `team-${at}`).sort();
const policyOf = (namespace, forbidden) => namePolicy({ cel, name: 'tenant', namespace, forbidden });
const sample = workloadPods(300);
// Every tenant sends requests, so every tenant's plan is built and held.
const workload = teams.map((namespace, at) => {
  const pod = sample[at % sample.length];
  return { ...pod, metadata: { ...pod.metadata, namespace } };
});

const stoppers = [];
const begun = performance.now();
const note = (text) => console.error(`${((performance.now() - begun) / 1000).toFixed(0).padStart(4)} s: ${text}`);

async function isForbidden(cluster, namespace, name, labels) {
  const path = `/api/v1/namespaces/${namespace}/pods?dryRun=All`;
  const { body } = await cluster.send('POST', path, tenantPod(namespace, name, labels));
  if (body.kind !== 'Pod' && !body.message?.includes(DENIAL)) throw new Error(body.message);
  return body.kind !== 'Pod';
}

async function startSide(namespaces) {
  const cluster = await startControlPlane();
  stoppers.push(cluster.stop);
  await installCrds(cluster);
  await cluster.apply(podSecurityPolicies({ cel }));
  const policies = namespaces.map((namespace) => policyOf(namespace));
  const exceptions = policies.map((policy) => exceptionFor(policy, policy.metadata.namespace));
  for (const objects of [namespaces.map(namespaceNamed), policies, exceptions]) await storeDirectly(cluster, objects);
  note(`stored ${namespaces.length} tenants`);
  const started = performance.now();
  const thyra = await startThyra(cluster, { name: 'thyra', namespace: 'thyra', wait: false });
  stoppers.unshift(thyra.stop);
  const patience = { ...LONG, giveUp: () => !thyra.isRunning() };
  await eventually(async () => (await thyra.get('/readyz')).status === 200, patience);
  const startSeconds = (performance.now() - started) / 1000;
  if (policies.length > 0) await eventually(async () => !!(await cluster.get(policies.at(-1))).status, patience);
  note('every policy has its status');
  return { cluster, thyra, startSeconds, rates: [], toDenial: [], toReady: [] };
}

/** A rule for Pod controllers is compiled on first use, so every tenant's is used before the memory is read. */
async function deployEverywhere({ thyra }) {
  const agent = new Agent({ keepAlive: true });
  await inParallel(teams.length, 8, async (at) => {
    const { metadata, spec } = tenantPod(teams[at], 'app');
    const object = { apiVersion: 'apps/v1', kind: 'Deployment', metadata, spec: { template: { spec } } };
    const kind = { group: 'apps', version: 'v1', kind: 'Deployment' };
    const resource = { group: 'apps', version: 'v1', resource: 'deployments' };
    const request = { ...creationOf(object), kind, resource };
    const review = { apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', request };
    const { text } = await post(`${thyra.url}/validate`, JSON.stringify(review), agent);
    if (!JSON.parse(text).response.allowed) throw new Error(`wrong verdict in ${teams[at]}: ${text}`);
  }).finally(() => agent.destroy());
}

/** `/validate` runs the policies of every kind. */
async function load({ thyra }, time) {
  const { rate, count, failed } = await saturate(`${thyra.url}/validate`, workload, time);
  if (failed > 0) throw new Error(`${failed} reviews got no verdict`);
  return { rate, count };
}

/** Milliseconds from the start of an edit to the first denial that it causes, and to its status. */
async function timeEdit({ cluster, toDenial, toReady }, forbidden) {
  const policy = policyOf(teams[0], forbidden);
  const started = performance.now();
  const { metadata } = await cluster.patch(policy, { spec: policy.spec });
  while (!(await isForbidden(cluster, teams[0], forbidden)));
  toDenial.push(performance.now() - started);
  const generationOf = ({ status }) => (status.conditionStatus ?? status).conditions[0].observedGeneration;
  while (generationOf(await cluster.get(policy)) < metadata.generation);
  toReady.push(performance.now() - started);
}

ensurePrograms(['etcd', 'kube-apiserver']);
try {
  const sides = [await startSide([]), await startSide(teams)];
  const [none, many] = sides;
  const verdicts = [{}, { spared: 'yes' }].map((labels) =>
    isForbidden(many.cluster, teams.at(-1), 'forbidden', labels),
  );
  if ((await Promise.all(verdicts)).join() !== 'true,false') throw new Error(`wrong verdicts in ${teams.at(-1)}`);
  for (const side of sides) {
    await deployEverywhere(side);
    // This is for the compiler, and lasts until every tenant has had a turn.
    for (let time = seconds; (await load(side, time)).count < tenants;) time *= 2;
  }
  note('warmed up');
  for (let round = 0; round < rounds; round++) {
    for (const side of round % 2 ? [many, none] : sides) side.rates.push((await load(side, seconds)).rate);
  }
  note('measured the rates');
  // The peer needs a policy to edit.
  await none.cluster.create(namespaceNamed(teams[0]));
  await enforce(none.cluster, policyOf(teams[0]));
  for (let edit = 0; edit < EDITS; edit++) for (const side of sides) await timeEdit(side, `name-${edit}`);
  // Prometheus would do this too.
  for (const { thyra } of sides) await thyra.get('/metrics');

  const row = (measure, target = '') => ({ none: measure(none), [`${tenants} tenants`]: measure(many), target });
  const compared = (field, target) => ({
    ...row((side) => Math.round(median(side[field])), target),
    ratio: Number(medianRatio(many[field], none[field]).toFixed(2)),
  });
  console.table({
    'reviews a second': compared('rates', 'at least 0.9x'),
    'edit to first denial, ms': compared('toDenial', 'at most 2x'),
    'edit to Ready, ms': compared('toReady', 'at most 2x'),
    'peak MiB': row(({ thyra }) => mebibytes(thyra.pid(), 'VmHWM'), 'at most 512'),
    'start to ready, s': row(({ startSeconds }) => Number(startSeconds.toFixed(1))),
  });
} finally {
  for (const stop of stoppers) await stop();
}
