// The background scan on a real API server, beside a bare client that lists the same Pods and writes the same reports.
//
//   node bench/scan.js [--pods 20000] [--replicas 1] [--cel]
//
// A second scan, by a new process, shows what is written when nothing has changed.
import { randomUUID } from 'node:crypto';
import { program } from 'commander';
import { inParallel, metric, startCluster } from '../test/cluster/background/fixtures.js';
import { eventually } from '../test/cluster/eventually.js';
import { exchange } from '../test/cluster/http.js';
import { ensurePrograms } from '../test/cluster/programs.js';
import { startThyra } from '../test/cluster/thyra.js';
import { podSecurityPolicies, workloadPods } from './inputs.js';
import { mebibytes } from './servers.js';

const { pods, replicas, cel } = program
  .option('--pods <count>', 'Pods to scan', Number, 20_000)
  .option('--replicas <count>', 'servers that share the scan', Number, 1)
  .option('--cel', 'use the CEL policies')
  .parse()
  .opts();

const REPORTS = '/apis/wgpolicyk8s.io/v1alpha2';
const PATIENCE = { timeout: 1_800_000 };
const [PAGE_SIZE, WRITES_AT_ONCE, ETCD_BATCH] = [500, 16, 100];

const encode = (text) => Buffer.from(text).toString('base64');

async function callEtcd(cluster, method, body) {
  const { status, text } = await exchange(`${cluster.etcdUrl}/v3/kv/${method}`, {
    method: 'POST',
    body: JSON.stringify(body),
  });
  if (status !== 200) throw new Error(`etcd refused ${method}: ${text}`);
}

/** The Pods go straight into etcd. Creating them through the API server would add a minute and show nothing. */
async function storePods(cluster) {
  const all = workloadPods(pods);
  for (const name of new Set(all.map(({ metadata }) => metadata.namespace))) {
    await cluster.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } });
  }
  const put = ({ metadata, ...rest }) => {
    const pod = { ...rest, metadata: { ...metadata, uid: randomUUID(), creationTimestamp: '2026-01-01T00:00:00Z' } };
    const key = `/registry/pods/${metadata.namespace}/${metadata.name}`;
    return { request_put: { key: encode(key), value: encode(JSON.stringify(pod)) } };
  };
  while (all.length > 0) await callEtcd(cluster, 'txn', { success: all.splice(0, ETCD_BATCH).map(put) });
  await untilCached(cluster, '/api/v1/pods', pods);
}

/** Waits until the API server's cache has caught up with etcd, so that its work is not timed as a client's. */
function untilCached(cluster, path, count) {
  const accept = 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1';
  const cached = async () =>
    (await cluster.request('GET', `${path}?resourceVersion=0`, undefined, { accept })).items ?? [];
  return eventually(async () => (await cached()).length === count, PATIENCE);
}

async function* pagesOf(cluster, path) {
  let token = '';
  do {
    const page = await cluster.request('GET', `${path}?limit=${PAGE_SIZE}&continue=${token}`);
    yield page.items;
    token = page.metadata.continue;
  } while (token);
}

/** Starts servers, which scan everything once, and stops them. */
async function scan(cluster) {
  const thyra = await startThyra(cluster, { replicas, flags: ['--shutdown-delay=0s'] });
  const read = (name) => metric(thyra.replicas, name);
  try {
    const isOver = async () =>
      (await read('thyra_scan_duration_seconds_count{resource="pods"}')) >= replicas &&
      (await read('thyra_queue_depth{queue="scan')) === 0;
    await eventually(isOver, PATIENCE);
    return {
      seconds: (await read('thyra_scan_duration_seconds_sum{resource="pods"}')) / replicas,
      'peak MiB': Math.max(...thyra.replicas.map((replica) => mebibytes(replica.pid(), 'VmHWM'))),
      evaluated: await read('thyra_scan_resources_total{resource="pods"}'),
      writes: await read('thyra_report_writes_total'),
    };
  } finally {
    await thyra.stop('SIGTERM');
  }
}

/** Removes the reports from the cluster, and gives them as they were sent, by their Pod's UID. */
async function takeReports(cluster) {
  const reports = new Map();
  for await (const page of pagesOf(cluster, `${REPORTS}/policyreports`)) {
    for (const { metadata, ...rest } of page) {
      const { name, labels, annotations, ownerReferences } = metadata;
      reports.set(rest.scope.uid, { ...rest, metadata: { name, labels, annotations, ownerReferences } });
    }
  }
  if (reports.size !== pods) throw new Error(`the scan left ${reports.size} reports for ${pods} Pods`);
  const prefix = '/registry/wgpolicyk8s.io/policyreports';
  await callEtcd(cluster, 'deleterange', { key: encode(`${prefix}/`), range_end: encode(`${prefix}0`) });
  await untilCached(cluster, `${REPORTS}/policyreports`, 0);
  return reports;
}

/** Does what any scanner must, and evaluates nothing. */
async function bareClient(cluster, reports) {
  const started = performance.now();
  let writes = 0;
  for await (const page of pagesOf(cluster, '/api/v1/pods')) {
    await inParallel(page.length, WRITES_AT_ONCE, async (at) => {
      const { namespace, uid } = page[at].metadata;
      await cluster.request('POST', `${REPORTS}/namespaces/${namespace}/policyreports`, reports.get(uid));
      writes++;
    });
  }
  return { seconds: (performance.now() - started) / 1000, writes };
}

ensurePrograms(['etcd', 'kube-apiserver']);
const cluster = await startCluster();
try {
  await storePods(cluster);
  await cluster.apply(podSecurityPolicies({ cel }));
  const rows = { 'first scan': await scan(cluster), 'second scan': await scan(cluster) };
  rows['bare client'] = await bareClient(cluster, await takeReports(cluster));
  const speed = rows['bare client'].seconds / rows['first scan'].seconds;
  for (const row of Object.values(rows)) row.seconds = Number(row.seconds.toFixed(1));
  console.table(rows);
  console.log(`The first scan of ${pods} Pods ran at ${speed.toFixed(2)}x the speed of the bare client.`);
} finally {
  await cluster.stop();
}
