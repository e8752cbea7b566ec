// Measures the background scan on a real API server: time, peak memory, what is written, and how replicas share it.
import { readFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { globSync } from 'tinyglobby';
import { parseObjects } from '../test/cluster/api.js';
import { inParallel, metric, startCluster } from '../test/cluster/background/fixtures.js';
import { eventually } from '../test/cluster/eventually.js';
import { startThyra } from '../test/cluster/thyra.js';

const USAGE = 'usage: node bench/scan.js [--pods 2000,20000] [--shared 2000] POLICY_FOLDER...';
const NAMESPACES = 20;
const PATIENCE = { timeout: 1_800_000 };
const METADATA_ONLY = { accept: 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1' };
const FLAGS = ['--shutdown-delay=0s'];

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { pods: { type: 'string', default: '2000,20000' }, shared: { type: 'string', default: '2000' } },
});
const policies = positionals
  .flatMap((cwd) => globSync('**/*.yaml', { cwd, absolute: true }))
  .flatMap((file) => parseObjects(readFileSync(file, 'utf8')))
  .filter(({ kind }) => kind === 'ClusterPolicy' || kind === 'ValidatingPolicy');
if (policies.length === 0) throw new Error(USAGE);

/** One in four meets the restricted profile. */
function pod(at) {
  const securityContext = {
    runAsNonRoot: true,
    allowPrivilegeEscalation: false,
    capabilities: { drop: ['ALL'] },
    seccompProfile: { type: 'RuntimeDefault' },
  };
  const container = { name: 'app', image: `registry.example/app:${at}`, ...(at % 4 === 0 && { securityContext }) };
  return { metadata: { name: `pod-${at}`, labels: { app: `app-${at % 100}` } }, spec: { containers: [container] } };
}

async function withPods(count, measure) {
  const cluster = await startCluster();
  try {
    await inParallel(NAMESPACES, 4, (at) =>
      cluster.request('POST', '/api/v1/namespaces', { metadata: { name: `team-${at}` } }),
    );
    await inParallel(count, 16, (at) =>
      cluster.request('POST', `/api/v1/namespaces/team-${at % NAMESPACES}/pods`, pod(at)),
    );
    await cluster.apply(policies);
    return await measure(cluster);
  } finally {
    await cluster.stop();
  }
}

/** Starts servers, which scan everything once, and stops them. */
async function scan(cluster, replicas) {
  const thyra = await startThyra(cluster, { replicas, flags: FLAGS });
  const read = (name) => metric(thyra.replicas, name);
  try {
    const isOver = async () =>
      (await read('thyra_scan_duration_seconds_count{resource="pods"}')) >= replicas &&
      (await read('thyra_queue_depth{queue="scan')) === 0;
    await eventually(isOver, PATIENCE);
    const peaks = thyra.replicas.map(
      (replica) => /VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${replica.pid()}/status`, 'utf8'))[1],
    );
    return {
      seconds: (await read('thyra_scan_duration_seconds_sum{resource="pods"}')) / replicas,
      mebibytes: Math.max(...peaks) / 1024,
      scanned: await read('thyra_scan_resources_total{resource="pods"}'),
      writes: await read('thyra_report_writes_total'),
    };
  } finally {
    await thyra.stop('SIGTERM');
  }
}

async function versions(cluster, path) {
  const { items } = await cluster.request('GET', `/apis/${path}`, undefined, METADATA_ONLY);
  return (items ?? []).map(({ metadata }) => `${metadata.name} ${metadata.resourceVersion}`);
}

async function measure(cluster, pods, replicas) {
  const reports = () => versions(cluster, 'wgpolicyk8s.io/v1alpha2/policyreports');
  const first = await scan(cluster, replicas);
  const written = await reports();
  const second = await scan(cluster, replicas);
  const unchanged = new Set(await reports());
  const others = [
    ...(await versions(cluster, 'wgpolicyk8s.io/v1alpha2/clusterpolicyreports')),
    ...(await versions(cluster, 'kyverno.io/v2/updaterequests')),
  ];
  const row = {
    pods,
    replicas,
    seconds: Number(first.seconds.toFixed(1)),
    'peak MiB': Math.round(Math.max(first.mebibytes, second.mebibytes)),
    evaluated: first.scanned,
    reports: written.length,
    'other records': others.length,
    events: (await versions(cluster, 'events.k8s.io/v1/events')).length,
    'second scan seconds': Number(second.seconds.toFixed(1)),
    'second scan writes': Math.max(second.writes, written.filter((each) => !unchanged.has(each)).length),
  };
  console.log(JSON.stringify(row));
  return row;
}

console.log(`${policies.length} policies`);
const rows = [];
for (const pods of values.pods.split(',').map(Number))
  rows.push(await withPods(pods, (cluster) => measure(cluster, pods, 1)));
const [small, large] = [rows[0], rows.at(-1)];
const shared = Number(values.shared);
if (shared > 0) rows.push(await withPods(shared, (cluster) => measure(cluster, shared, 3)));
console.table(rows);
console.log(`${large.pods / small.pods}x the Pods took ${(large.seconds / small.seconds).toFixed(1)}x the time`);
