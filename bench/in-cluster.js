// How soon a new policy is enforced, and how much memory an idle server holds, on a real API server.
//   node bench/in-cluster.js
import { setTimeout as sleep } from 'node:timers/promises';
import { startControlPlane } from '../test/cluster/control-plane.js';
import { ensurePrograms } from '../test/cluster/programs.js';
import { installCrds, startThyra } from '../test/cluster/thyra.js';
import { podSecurityPolicies } from './inputs.js';
import { mebibytes } from './servers.js';

const TRIALS = 10;
const IDLE_SECONDS = 45;

const policies = podSecurityPolicies();

/** From the start of the apply to the first denial, for a kind that no webhook is registered for yet. */
async function timeToEnforce(cluster, name) {
  const match = { any: [{ resources: { kinds: ['ConfigMap'], names: [name] } }] };
  const spec = { background: false, rules: [{ name, match, validate: { failureAction: 'Enforce', deny: {} } }] };
  const policy = { apiVersion: 'kyverno.io/v1', kind: 'ClusterPolicy', metadata: { name }, spec };
  const path = '/api/v1/namespaces/default/configmaps?dryRun=All';
  const started = performance.now();
  await cluster.apply(policy);
  while (!(await cluster.send('POST', path, { metadata: { name } })).body.message?.includes('denied')) await sleep(5);
  const elapsed = performance.now() - started;
  await cluster.delete(policy);
  await sleep(500);
  return Math.round(elapsed);
}

ensurePrograms(['etcd', 'kube-apiserver']);
const cluster = await startControlPlane();
await installCrds(cluster);
const thyra = await startThyra(cluster);
try {
  await cluster.apply(policies);
  await sleep(IDLE_SECONDS * 1000);
  console.log(
    `resident memory with ${policies.length} policies, idle for ${IDLE_SECONDS} s: ${mebibytes(thyra.pid(), 'VmRSS')} MiB`,
  );
  const times = [];
  while (times.length < TRIALS) times.push(await timeToEnforce(cluster, `trial-${times.length}`));
  times.sort((left, right) => left - right);
  console.log(`apply to first denial, ${TRIALS} trials: median ${times[TRIALS / 2]} ms, longest ${times.at(-1)} ms`);
} finally {
  await Promise.all([thyra.stop(), cluster.stop()]);
}
