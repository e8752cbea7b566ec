// How soon a new policy is enforced, and how much memory an idle server holds, on a real API server.
//
//   node bench/in-cluster.js FOLDER...     each FOLDER/NAME/NAME.yaml is a policy for the idle server to hold
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { startControlPlane } from '../test/cluster/control-plane.js';
import { installCrds, startThyra } from '../test/cluster/thyra.js';

const TRIALS = 10;
const IDLE_SECONDS = 45;

const policyFiles = process.argv.slice(2).flatMap((folder) =>
  readdirSync(folder, { withFileTypes: true })
    .filter((entry) => entry.isDirectory())
    .map(({ name }) => join(folder, name, `${name}.yaml`)),
);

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

const cluster = await startControlPlane();
await installCrds(cluster);
const thyra = await startThyra(cluster);
try {
  for (const file of policyFiles) await cluster.apply(readFileSync(file, 'utf8'));
  await sleep(IDLE_SECONDS * 1000);
  const [, kilobytes] = /VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${thyra.pid()}/status`, 'utf8'));
  console.log(
    `resident memory with ${policyFiles.length} policies, idle for ${IDLE_SECONDS} s: ${kilobytes >> 10} MiB`,
  );
  const times = [];
  while (times.length < TRIALS) times.push(await timeToEnforce(cluster, `trial-${times.length}`));
  times.sort((left, right) => left - right);
  console.log(`apply to first denial, ${TRIALS} trials: median ${times[TRIALS / 2]} ms, longest ${times.at(-1)} ms`);
} finally {
  await Promise.all([thyra.stop(), cluster.stop()]);
}
