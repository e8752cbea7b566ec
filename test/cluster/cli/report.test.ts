import { execFile } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { dump, load } from 'js-yaml';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { noLatest, pod } from '../../cli/workspace.ts';
import { clusterPolicy, core, matching, startCluster } from '../background/fixtures.js';
import { launchChromium } from '../browser/browser.js';
import { temporaryFolder } from '../child.js';
import { eventually } from '../eventually.js';
import { enforce, runThyra, startThyra, THYRA } from '../thyra.js';

const cluster = await startCluster();
const folder = temporaryFolder('report');
afterAll(() => cluster.stop().then(folder.remove));

// One cluster under several names, as an administrator, as a tenant, and at a port where nothing listens.
const kubeconfig = join(folder.path, 'kubeconfig');
const config = load(readFileSync(cluster.kubeconfig, 'utf8'));
const [{ context: admin }] = config.contexts;
config.users.push({ name: 'tenant', user: { ...config.users[0].user, as: 'tenant' } });
config.clusters.push({ name: 'gone', cluster: { ...config.clusters[0].cluster, server: 'https://127.0.0.1:1' } });
const contexts = {
  east: admin,
  west: admin,
  tenant: { ...admin, user: 'tenant' },
  gone: { ...admin, cluster: 'gone' },
};
config.contexts = Object.entries(contexts).map(([name, context]) => ({ name, context }));
writeFileSync(kubeconfig, dump({ ...config, 'current-context': 'east' }));

const report = (line = '') => runThyra('report', '--kubeconfig', kubeconfig, ...line.split(' ').filter(Boolean));
const reportJson = async (line = '') => JSON.parse((await report(`-o json ${line}`)).stdout);
const workloadsOf = ({ failures }) =>
  failures.map(({ namespace, kind, name, policy }) => `${namespace}/${kind}/${name} ${policy}`);
const ownedBy = ({ apiVersion, kind, metadata: { name, uid } }) => [{ apiVersion, kind, name, uid, controller: true }];

const beforeAnyReport = await report();

await cluster.apply(['shop', 'shop-2', 'old'].map((name) => core('Namespace', undefined, name)));
await cluster.apply(['shop', 'shop-2'].map((namespace) => core('ServiceAccount', namespace, 'default')));
const clusterRbac = (kind, fields) => ({
  apiVersion: 'rbac.authorization.k8s.io/v1',
  kind,
  metadata: { name: 'scan' },
  ...fields,
});
const mayScan = (apiGroups) =>
  clusterRbac('ClusterRole', { rules: [{ apiGroups, resources: ['*'], verbs: ['list'] }] });
await cluster.apply([
  mayScan(['*']),
  clusterRbac('ClusterRoleBinding', {
    roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: 'scan' },
    subjects: [{ kind: 'ServiceAccount', namespace: 'kyverno', name: 'default' }],
  }),
]);
const template = { metadata: { labels: { app: 'web' } }, spec: pod('', 'web:latest').spec };
const workload = (kind, name, metadata) => ({
  apiVersion: 'apps/v1',
  kind,
  metadata: { name, namespace: 'shop', ...metadata },
  spec: { selector: { matchLabels: { app: 'web' } }, template },
});
const deployment = await cluster.create(workload('Deployment', 'web'));
const replicaSet = await cluster.create(workload('ReplicaSet', 'web-1', { ownerReferences: ownedBy(deployment) }));
for (const name of ['web-1-a', 'web-1-b']) {
  await cluster.create(pod(name, 'web:latest', { namespace: 'shop', ownerReferences: ownedBy(replicaSet) }));
}
await cluster.create(pod('good', 'a:1', { namespace: 'shop' }));
await cluster.create(pod('debug', 'a:latest', { namespace: 'shop-2' }));
await cluster.create(pod('legacy', 'a:latest', { namespace: 'shop-2' }));

const audit = (name, rule, spec) => clusterPolicy(name, { match: matching('Pod'), ...rule }, spec);
const named = { validate: { failureAction: 'Audit', pattern: { spec: { containers: [{ name: '?*' }] } } } };
const pinned = audit('pinned', noLatest('Audit'));
pinned.metadata.annotations = { 'policies.kyverno.io/severity': 'high' };
const exception = (name, namespace, policyName, labels) => ({
  apiVersion: 'kyverno.io/v2',
  kind: 'PolicyException',
  metadata: { name, namespace, labels },
  spec: {
    exceptions: [{ policyName, ruleNames: ['rule'] }],
    match: { any: [{ resources: { kinds: ['Pod'], names: ['legacy'] } }] },
  },
});

const thyra = await startThyra(cluster, { flags: ['--shutdown-delay=0s'] });
await eventually(() =>
  cluster.apply(exception('legacy', 'kyverno', 'pinned', { 'cleanup.kyverno.io/ttl': '2099-01-01' })),
);
await cluster.apply(exception('stray', 'shop', 'pinned'));
await enforce(cluster, pinned);
await enforce(cluster, audit('named', named));
await enforce(cluster, audit('unscanned', named, { background: false }));
await enforce(cluster, audit('enforced', { validate: { ...named.validate, failureAction: 'Enforce' } }));
await eventually(async () => {
  const reports = await cluster.list('wgpolicyk8s.io/v1alpha2', 'PolicyReport');
  expect(reports.filter(({ results }) => results.length === 3)).toHaveLength(7);
});
await thyra.stop();
for (const kind of ['Validating', 'Mutating'].map((type) => `${type}WebhookConfiguration`)) {
  for (const each of await cluster.list('admissionregistration.k8s.io/v1', kind)) await cluster.delete(each);
}

// What Kyverno leaves: a report of its older shape, one in the other API, and work that failed.
const markup = '=1+1,"<img src=x id=planted>"\nsecond line';
const row = { source: 'kyverno', policy: 'labelled', rule: 'team', result: 'fail', severity: 'low', message: markup };
const settings = { apiVersion: 'v1', kind: 'ConfigMap', namespace: 'old', name: 'settings' };
const server = { name: 'thyra', image: 'thyra:1', args: ['serve', '--namespace=kyverno'] };
const at = (seconds) => ({ timestamp: { seconds, nanos: 0 } });
await cluster.apply([
  {
    apiVersion: 'wgpolicyk8s.io/v1alpha2',
    kind: 'PolicyReport',
    metadata: { name: 'cpol-labelled', namespace: 'old' },
    results: [{ ...row, ...at(1), resources: [settings, { ...settings, name: 'mended' }] }],
  },
  {
    apiVersion: 'openreports.io/v1alpha1',
    kind: 'Report',
    metadata: { name: 'mended', namespace: 'old' },
    scope: { ...settings, name: 'mended' },
    results: [{ ...row, ...at(2), result: 'pass' }],
  },
  exception('over', 'kyverno', 'named', { 'cleanup.kyverno.io/ttl': '2020-01-01' }),
  exception('misspelt', 'kyverno', 'pined'),
  audit('new', named),
  {
    ...workload('Deployment', 'thyra', { namespace: 'kyverno', labels: { 'app.kubernetes.io/name': 'thyra' } }),
    spec: { selector: { matchLabels: { app: 'web' } }, template: { ...template, spec: { containers: [server] } } },
  },
]);
const record = await cluster.apply({
  apiVersion: 'kyverno.io/v2',
  kind: 'UpdateRequest',
  metadata: { name: 'ur-1', namespace: 'kyverno' },
  spec: {
    requestType: 'generate',
    policy: 'quota',
    ruleContext: [{ rule: 'a', deleteDownstream: false, trigger: { kind: 'Namespace', name: 'shop' } }],
  },
});
await cluster.request('PATCH', `${await cluster.pathOf(record)}/status`, {
  status: { state: 'Failed', message: 'resourcequotas is forbidden', retryCount: 3 },
});

const whole = await reportJson();

test('a cluster with no stored result does not pass as compliant', () => {
  expect(beforeAnyReport).toMatchObject({ code: 2, stderr: expect.stringContaining('no stored results') });
});

test('failures of both report APIs are rolled up to their workloads, and ranked', () => {
  expect(workloadsOf(whole)).toEqual([
    'shop/Deployment/web pinned',
    'shop-2/Pod/debug pinned',
    'old/ConfigMap/settings labelled',
  ]);
  expect(whole.failures[0]).toMatchObject({ cluster: 'east', rule: 'rule', severity: 'high', resources: 4 });
  expect(whole.summary).toMatchObject({
    resources: 9,
    workloads: 6,
    failingWorkloads: 3,
    results: { fail: 6, skip: 1 },
  });
  expect(whole.byPolicy).toEqual([
    { name: 'pinned', failures: 2, workloads: 2 },
    { name: 'labelled', failures: 1, workloads: 1 },
  ]);
  expect(whole.bySeverity.map(({ name }) => name)).toEqual(['high', 'low']);
  expect(whole.byNamespace).toHaveLength(3);
});

test.each([
  ['-n shop', ['shop/Deployment/web pinned']],
  ['-n shop-*,old --policy pinned', ['shop-2/Pod/debug pinned']],
  ['--severity low', ['old/ConfigMap/settings labelled']],
  ['--workload Deployment/web', ['shop/Deployment/web pinned']],
])('%s filters exactly', async (line, expected) => {
  expect(workloadsOf(await reportJson(line))).toEqual(expected);
});

test('exceptions say what they lift and when they end', () => {
  const byName = Object.fromEntries(whole.exceptions.map((each) => [each.exception, each]));
  expect(byName).toMatchObject({
    'kyverno/legacy': { lifts: ['pinned/rule'], results: 1, ends: '2099-01-01T00:00:00Z', state: 'active' },
    'shop/stray': { state: expect.stringMatching(/^ignored/) },
    'kyverno/over': { state: 'expired' },
    'kyverno/misspelt': { ends: null, state: 'names no rule that exists' },
  });
});

test('policies that are not Ready, and stuck work, come with their reasons', () => {
  expect(whole.notReady).toMatchObject([{ policy: 'new', reason: expect.stringContaining('no server') }]);
  expect(whole.stuck).toMatchObject([
    { policy: 'quota', trigger: 'Namespace/shop', attempts: 3, reason: 'resourcequotas is forbidden' },
  ]);
});

test('an Audit policy can be enforced only on the evidence of every namespace', async () => {
  expect(whole.enforceable).toMatchObject([{ policy: 'named', passed: 7 }]);
  expect(whole.notEnforceable.map(({ policy, obstacle }) => `${policy}: ${obstacle}`)).toEqual([
    expect.stringMatching(/^new: .*no stored result/),
    'pinned: 5 stored results fail it',
    expect.stringMatching(/^unscanned: .*not scanned/),
  ]);
  expect((await reportJson('-n old')).enforceable).toEqual([]);
  expect((await reportJson('--severity low')).enforceable).toMatchObject([{ policy: 'named' }]);
});

test('an Audit policy is not ready to enforce while the scan may not list one of its kinds', async () => {
  await cluster.apply(mayScan(['', 'apps']));
  onTestFinished(() => cluster.apply(mayScan(['*'])));
  await eventually(async () => {
    const { notEnforceable } = await reportJson('--show audit --policy named');
    expect(notEnforceable).toMatchObject([{ obstacle: expect.stringMatching(/^the scan may not list \w+\.batch$/) }]);
  });
});

test('a part is shown to someone who may read nothing else', async () => {
  const { code, stderr } = await report('--context tenant --show stuck');
  expect([code, stderr]).toEqual([0, 'warning: tenant: you may not list updaterequests, so they are left out\n']);
});

test('the table is short, and the exit status says whether anything fails', async () => {
  const { code, stdout } = await report();
  expect(code).toBe(1);
  expect(stdout).toMatch(/^3 of 6 workloads fail/);
  expect(stdout).toMatch(/shop +│ Deployment\/web +│ high +│ 1 +│ pinned/);
  expect((await report('--policy named')).code).toBe(0);
  expect((await report('--policy misspelt')).code).toBe(2);
  expect((await report('--detailed-results --limit 1 --show failures')).stdout).toMatch(/Pin it[^]*and 2 more/);
});

test('in CSV, a message is neither a formula nor more cells', async () => {
  const { stdout } = await report('-o csv -n old');
  expect(stdout.slice(stdout.indexOf('\n') + 1)).toBe(
    `east,old,ConfigMap,settings,labelled,team,fail,low,,1,"'${markup.replaceAll('"', '""')}"\n`,
  );
});

test('several contexts are told apart, and one that is down hides no other', async () => {
  const { code, stdout, stderr } = await report('-o json --context east --context gone,west');
  expect([code, stderr]).toEqual([2, expect.stringContaining('gone could not be read')]);
  expect(JSON.parse(stdout)).toMatchObject({ clusters: ['east', 'west'], summary: { failures: 6 } });
});

test('a tenant sees their namespace, and is told what is left out', async () => {
  const rbac = { apiVersion: 'rbac.authorization.k8s.io/v1', metadata: { name: 'reports', namespace: 'shop' } };
  await cluster.apply([
    { ...rbac, kind: 'Role', rules: [{ apiGroups: ['*'], resources: ['*'], verbs: ['list'] }] },
    {
      ...rbac,
      kind: 'RoleBinding',
      roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'Role', name: 'reports' },
      subjects: [{ kind: 'User', name: 'tenant' }],
    },
  ]);
  const seen = await eventually(() => reportJson('--context tenant -n shop'));
  expect(workloadsOf(seen)).toEqual(['shop/Deployment/web pinned']);
  expect(seen.warnings).toEqual([expect.stringContaining('you may not list clusterpolicies')]);
});

test('a terminal gets a progress bar', async () => {
  const line = `'${process.execPath}' '${THYRA}' report --kubeconfig '${kubeconfig}' --policy named`;
  const { stdout } = await promisify(execFile)('script', ['-qec', line, '/dev/null']);
  expect(stdout).toMatch(/\[#{30}\] 9 of 9 reports of east/);
});

test("the HTML page shows a cluster's failures and its other parts, with text as text", async () => {
  const file = join(folder.path, 'report.html');
  writeFileSync(file, (await report('-o html --context east,west')).stdout);
  const browser = await launchChromium();
  onTestFinished(() => browser.close());
  const page = await browser.newPage();
  await page.goto(pathToFileURL(file).href);
  expect(await page.textContent('#headline')).toBe('6 problems in 12 workloads.');
  await page.selectOption('#cluster', 'west');
  await page.selectOption('#namespace', 'old');
  expect(await page.locator('#rows .message').allTextContents()).toEqual([markup]);
  expect(await page.locator('#planted').count()).toBe(0);
  expect(await page.textContent('#sections')).toMatch(
    /kyverno\/legacy.*resourcequotas is forbidden.*enforced today.*named/,
  );
});
