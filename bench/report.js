// Measures the peak memory of `thyra report` on a real API server: node bench/report.js [REPORTS]
import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { promisify } from 'node:util';
import { startControlPlane } from '../test/cluster/control-plane.js';
import { eventually } from '../test/cluster/eventually.js';
import { exchange } from '../test/cluster/http.js';
import { ensurePrograms } from '../test/cluster/programs.js';
import { installCrds, THYRA } from '../test/cluster/thyra.js';

const COUNT = Number(process.argv[2] ?? 100_000);
const [ROWS, FAILING_ROWS, NAMESPACES, BATCH] = [12, 3, 500, 100];
const PRINT_PEAK = `data:text/javascript,process.on('exit', () => console.error('peak', process.resourceUsage().maxRSS))`;

/** Every Pod fails and has no owner, so nothing is rolled up. One message of each report is its own. */
function report(at) {
  const [name, namespace, uid] = [`checkout-7d9f8b6c5d-${at}`, `team-${at % NAMESPACES}`, randomUUID()];
  const results = Array.from({ length: ROWS }, (_, row) => ({
    source: 'kyverno',
    policy: `policy-${(at + row) % 30}`,
    rule: 'check',
    result: row < FAILING_ROWS ? 'fail' : 'pass',
    severity: ['high', 'medium', 'low'][(at + row) % 3],
    message: `validation error: the Pod ${row === 0 ? name : ''} must set this field. rule check failed at path /spec/containers/0/`,
    timestamp: { seconds: 1_800_000_000, nanos: 0 },
  }));
  const metadata = { name: uid, namespace, uid, creationTimestamp: '2027-01-01T00:00:00Z' };
  const scope = { apiVersion: 'v1', kind: 'Pod', name, namespace, uid };
  return { apiVersion: 'wgpolicyk8s.io/v1alpha2', kind: 'PolicyReport', metadata, scope, results };
}

/** Writing to etcd is many times quicker than creating each report. */
async function store(etcdUrl, reports) {
  const success = reports.map((each) => {
    const key = `/registry/wgpolicyk8s.io/policyreports/${each.metadata.namespace}/${each.metadata.name}`;
    return { request_put: { key: btoa(key), value: btoa(JSON.stringify(each)) } };
  });
  const { status, text } = await exchange(`${etcdUrl}/v3/kv/txn`, {
    method: 'POST',
    body: JSON.stringify({ success }),
  });
  if (status !== 200) throw new Error(`etcd refused the reports: ${text}`);
}

async function runReport(kubeconfig, format) {
  const args = ['--import', PRINT_PEAK, THYRA, 'report', '--kubeconfig', kubeconfig, '-o', format];
  const done = await promisify(execFile)(process.execPath, args, { maxBuffer: 2 ** 29 }).catch((error) => error);
  if (done.code !== 1) throw new Error(`thyra report did not find the failures: ${done.stderr}`);
  return { stdout: done.stdout, mebibytes: Math.round(/peak (\d+)/.exec(done.stderr)[1] / 1024) };
}

ensurePrograms(['etcd', 'kube-apiserver']);
const cluster = await startControlPlane();
try {
  for (let start = 0; start < COUNT; start += BATCH) {
    await store(
      cluster.etcdUrl,
      Array.from({ length: Math.min(BATCH, COUNT - start) }, (_, at) => report(start + at)),
    );
  }
  await installCrds(cluster);
  await eventually(() => cluster.list('wgpolicyk8s.io/v1alpha2', 'PolicyReport', { limit: 1 }), { timeout: 600_000 });
  console.log(`${COUNT} reports of ${ROWS} results, of which ${FAILING_ROWS} fail`);
  for (const format of ['table', 'json', 'csv', 'html']) {
    const { stdout, mebibytes } = await runReport(cluster.kubeconfig, format);
    if (format === 'json' && JSON.parse(stdout).failures.length !== COUNT * FAILING_ROWS)
      throw new Error('failures are missing');
    console.log(`${format}: ${mebibytes} MiB at the peak`);
  }
} finally {
  await cluster.stop();
}
