// Full load while a policy changes every second: node bench/soak.js [MINUTES]
// wrk saturates the server, and meanwhile Pods with known verdicts go through the real API server.
import { setTimeout as sleep } from 'node:timers/promises';
import { startCluster } from '../test/cluster/background/fixtures.js';
import { ensurePrograms } from '../test/cluster/programs.js';
import { enforce, startThyra } from '../test/cluster/thyra.js';
import { compile, decide, evaluate, noPorts } from '../dist/index.js';
import { creationOf, podSecurityPolicies, workloadPods } from './inputs.js';
import { mebibytes, saturate, storePods } from './servers.js';

const minutes = Number(process.argv[2] ?? 10);
const policies = podSecurityPolicies();
const set = compile(policies.map((value) => ({ value })));

function shouldAdmit(pod) {
  const admission = creationOf(pod);
  return decide(evaluate(set, { admission }, noPorts), admission).allowed;
}

/** Every Pod passes it, but each version has new text to compile and other kinds to register. */
function changingPolicy(version) {
  const kinds = [['Pod'], ['Pod', 'ConfigMap'], ['Pod', 'Service']][version % 3];
  const validate = { failureAction: 'Enforce', pattern: { metadata: { name: `!forbidden-${version}` } } };
  const rules = [{ name: `rule-${version}`, match: { any: [{ resources: { kinds } }] }, validate }];
  return { apiVersion: 'kyverno.io/v1', kind: 'ClusterPolicy', metadata: { name: 'changing' }, spec: { rules } };
}

ensurePrograms(['etcd', 'kube-apiserver']);
const cluster = await startCluster();
const workload = workloadPods(100);
const stored = await storePods(cluster, workload);
const thyra = await startThyra(cluster);
await Promise.all(policies.map((policy) => enforce(cluster, policy)));

const end = Date.now() + minutes * 60_000;
const totals = { changes: 0, checked: 0, wrong: 0, failed: 0 };

async function repeat(pause, step) {
  for (let turn = 0; Date.now() < end; turn++) await Promise.all([step(turn), sleep(pause)]);
}

async function check(turn) {
  const pod = workload[turn % workload.length];
  const answer = await cluster.create({ ...pod, metadata: { ...pod.metadata, name: 'probe' } }, { dryRun: 'All' }).then(
    () => 'admitted',
    (error) => (error.message.includes('was blocked') ? 'denied' : error.message),
  );
  totals.checked++;
  if (answer === (shouldAdmit(pod) ? 'admitted' : 'denied')) return;
  totals[answer === 'admitted' || answer === 'denied' ? 'wrong' : 'failed']++;
  console.log(`${pod.metadata.name}: ${answer}`);
}

try {
  const memory = [];
  const [load] = await Promise.all([
    saturate(`${thyra.url}/validate/fail`, stored, minutes * 60),
    repeat(1000, (turn) => cluster.apply(changingPolicy(turn)).then(() => totals.changes++)),
    repeat(100, check),
    repeat(60_000, () => sleep(59_000).then(() => memory.push(mebibytes(thyra.pid(), 'VmRSS')))),
  ]);
  console.log(`${load.count} direct reviews, ${load.failed} failed; ${totals.changes} policy changes`);
  console.log(`${totals.checked} through the API server, ${totals.wrong} wrong, ${totals.failed} failed`);
  console.log(`MiB at each minute: ${memory.join(' ')}`);
  process.exitCode = load.failed + totals.wrong + totals.failed > 0 ? 1 : 0;
} finally {
  await Promise.all([thyra.stop(), cluster.stop()]);
}
