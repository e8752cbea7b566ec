// The background scan on a real API server, beside a bare client that lists the same Pods and writes the same reports.
//
//   node bench/scan.js [--pods 20000] [--replicas 1] [--cel] [--again]
//
// A scan is timed from the start of the server's process. With `--again` a second scan, by a new process, shows what
// is written when nothing has changed. At the full size, the API server takes about 11 GiB.
import { program } from 'commander';
import { inParallel, metric, startCluster } from '../test/cluster/background/fixtures.js';
import { eventually } from '../test/cluster/eventually.js';
import { ensurePrograms } from '../test/cluster/programs.js';
import { startThyra } from '../test/cluster/thyra.js';
import { countDirectly, namespaceNamed, removeDirectly, storeDirectly } from './etcd.js';
import { podSecurityPolicies, workloadPods } from './inputs.js';
import { mebibytes } from './servers.js';

const { pods, replicas, cel, again } = program
  .option('--pods <count>', 'Pods to scan', Number, 20_000)
  .option('--replicas <count>', 'servers that share the scan', Number, 1)
  .option('--cel', 'use the CEL policies')
  .option('--again', 'scan a second time')
  .parse()
  .opts();

const REPORT = { apiVersion: 'wgpolicyk8s.io/v1alpha2', kind: 'PolicyReport' };
const REPORTS = `/apis/${REPORT.apiVersion}`;
const PATIENCE = { timeout: 1_800_000 };
const [PAGE_SIZE, WRITES_AT_ONCE] = [500, 16];

async function storePods(cluster) {
  const all = workloadPods(pods);
  await storeDirectly(cluster, [...new Set(all.map(({ metadata }) => metadata.namespace))].map(namespaceNamed));
  await storeDirectly(cluster, all);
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
  const started = performance.now();
  const thyra = await startThyra(cluster, { replicas, flags: ['--shutdown-delay=0s'] });
  const read = (name) => metric(thyra.replicas, name);
  try {
    // Each scrape takes the server's time, so there is none until the reports are there.
    await eventually(async () => (await countDirectly(cluster, REPORT)) >= pods, PATIENCE);
    await eventually(
      async () => (await read('thyra_scan_duration_seconds_count{resource="pods"}')) >= replicas,
      PATIENCE,
    );
    const seconds = (performance.now() - started) / 1000;
    await eventually(async () => (await read('thyra_queue_depth{queue="scan')) === 0, PATIENCE);
    return {
      seconds,
      'of them the pass': (await read('thyra_scan_duration_seconds_sum{resource="pods"}')) / replicas,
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
  await removeDirectly(cluster, REPORT);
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
  const rows = { 'first scan': await scan(cluster) };
  if (again) rows['second scan'] = await scan(cluster);
  const reports = await takeReports(cluster);
  // The API server remembers the deleted reports, and the bare client must find it as the scan did.
  await cluster.restartApiServer();
  await eventually(() => cluster.request('GET', `${REPORTS}/policyreports`));
  await eventually(() => cluster.request('GET', '/api/v1/namespaces/default/pods?resourceVersion=0'), PATIENCE);
  rows['bare client'] = await bareClient(cluster, reports);
  const speed = rows['bare client'].seconds / rows['first scan'].seconds;
  for (const row of Object.values(rows)) for (const key in row) row[key] = Number(row[key].toFixed(1));
  console.table(rows);
  console.log(`The first scan of ${pods} Pods ran at ${speed.toFixed(2)}x the speed of the bare client.`);
} finally {
  await cluster.stop();
}
