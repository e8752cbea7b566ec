import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { eventually } from '../eventually.js';
import { enforce, runThyra, startThyra } from '../thyra.js';
import {
  clusterPolicy,
  core,
  grant,
  inParallel,
  matching,
  metric,
  pendingRecords,
  refuseCreation,
  reportsOf,
  sendReview,
  startCluster,
} from './fixtures.js';

const PODS = 60;
const SCANNED = 'thyra_scan_resources_total{resource="pods"}';
const PASSES = 'thyra_scan_duration_seconds_count{resource="pods"}';

const pod = (name, image, labels = {}) =>
  core('Pod', 'default', name, { spec: { containers: [{ name: 'main', image }] } }, { labels });
const classic = clusterPolicy('team', {
  match: matching('Pod'),
  exclude: { any: [{ resources: { namespaceSelector: { matchLabels: { exempt: 'yes' } } } }] },
  validate: { failureAction: 'Audit', message: 'A team is needed.', pattern: { metadata: { labels: { team: '?*' } } } },
});
const cel = {
  apiVersion: 'policies.kyverno.io/v1',
  kind: 'ValidatingPolicy',
  metadata: { name: 'pinned' },
  spec: {
    validationActions: ['Audit'],
    matchConstraints: {
      resourceRules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE', 'UPDATE'], resources: ['pods'] }],
    },
    validations: [
      { expression: 'object.spec.containers.all(c, !c.image.endsWith(":latest"))', message: 'Pin the image.' },
    ],
  },
};

let cluster, thyra;
const line = (subject, row) => [subject.kind, subject.name, row.policy, row.rule, row.result, row.message].join(' | ');
const lines = async () =>
  (await reportsOf(cluster)).flatMap(({ scope, results }) => results.map((row) => line(scope, row))).sort();
const resultsFor = async (name) =>
  (await reportsOf(cluster))
    .find(({ scope }) => scope.name === name)
    ?.results.map((row) => `${row.policy} ${row.result}`);

beforeAll(async () => {
  cluster = await startCluster();
  await inParallel(PODS, 8, (at) =>
    cluster.create(pod(`pod-${at}`, at % 3 ? 'app:1' : 'app:latest', at % 2 ? { team: 'a' } : {})),
  );
  thyra = await startThyra(cluster, {
    replicas: 3,
    flags: ['--exception-namespaces=default', '--shutdown-delay=0s', '--lease-seconds=8'],
  });
  await eventually(
    async () =>
      (await cluster.list('coordination.k8s.io/v1', 'Lease', { labelSelector: 'thyra/member-of=kyverno-scan' }))
        .length === 3,
  );
});
afterAll(async () => {
  await thyra?.stop('SIGKILL');
  await cluster?.stop();
});

test('three replicas scan each resource once, and each gets one report that it owns', async () => {
  await enforce(cluster, classic);
  await eventually(async () => expect(await metric(thyra.replicas, PASSES)).toBe(3));
  expect(await metric(thyra.replicas, SCANNED)).toBe(PODS);
  for (const replica of thyra.replicas) expect(await metric([replica], SCANNED)).toBeLessThan(PODS);
  const owners = (await reportsOf(cluster)).map(
    ({ metadata }) => `${metadata.name} ${metadata.ownerReferences[0].uid}`,
  );
  expect(owners.sort()).toEqual(
    (await cluster.list('v1', 'Pod')).map(({ metadata: { uid } }) => `${uid} ${uid}`).sort(),
  );
});

test('the reports equal what apply --cluster says', async () => {
  await enforce(cluster, cel);
  const file = join(cluster.folder, 'policies.yaml');
  writeFileSync(file, [classic, cel].map((policy) => JSON.stringify(policy)).join('\n---\n'));
  const { stdout } = await runThyra(
    'apply',
    file,
    '--cluster',
    '--kubeconfig',
    cluster.kubeconfig,
    '--policy-report',
    '--output-format',
    'json',
  );
  const said = JSON.parse(stdout)
    .results.map((row) => line(row.resources[0], row))
    .sort();
  expect(said).toHaveLength(2 * PODS);
  await eventually(async () => expect(await lines()).toEqual(said));
});

test('a scan that finds nothing changed writes nothing', async () => {
  const versions = async () => (await reportsOf(cluster)).map(({ metadata }) => metadata.resourceVersion);
  const before = await versions();
  const [survivor, ...leavers] = thyra.replicas;
  await Promise.all(thyra.replicas.map((replica) => replica.kill('SIGTERM')));
  await survivor.start();
  await eventually(async () => (await metric([survivor], PASSES)) > 0 && (await metric([survivor], SCANNED)) >= PODS);
  expect(leavers.some((replica) => replica.isRunning())).toBe(false);
  expect(await metric([survivor], 'thyra_report_writes_total')).toBe(0);
  expect(await versions()).toEqual(before);
});

test('a report follows its resource, an exception and a deleted policy', async () => {
  await eventually(() => cluster.patch(pod('pod-0'), { metadata: { labels: { team: 'b' } } }));
  await eventually(async () => expect(await resultsFor('pod-0')).toEqual(['pinned fail', 'team pass']));
  await cluster.apply({
    apiVersion: 'kyverno.io/v2',
    kind: 'PolicyException',
    metadata: { name: 'second', namespace: 'default' },
    spec: {
      exceptions: [{ policyName: 'team', ruleNames: ['rule'] }],
      match: { any: [{ resources: { kinds: ['Pod'], names: ['pod-2'] } }] },
    },
  });
  await eventually(async () => expect(await resultsFor('pod-2')).toEqual(['pinned pass', 'team skip']));
  await cluster.delete(cel);
  await eventually(async () => expect(await resultsFor('pod-2')).toEqual(['team skip']));
});

test("a tenant's policy has only its own namespace scanned, and rows follow it and the namespace's labels", async () => {
  const idle = async () => (await metric([thyra], 'thyra_queue_depth{queue="scan')) === 0;
  await cluster.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'tenant' } });
  const own = await cluster.create(core('Pod', 'tenant', 'own', { spec: pod('own', 'app:1').spec }));
  await eventually(async () => expect(await resultsFor('own')).toEqual(['team fail']));
  await eventually(idle);
  const before = await metric([thyra], SCANNED);
  const policy = { ...classic, kind: 'Policy', metadata: { name: 'team', namespace: 'tenant' } };
  await enforce(cluster, policy);
  await eventually(async () => expect(await resultsFor('own')).toEqual(['team fail', 'tenant/team fail']));
  await eventually(idle);
  expect((await metric([thyra], SCANNED)) - before).toBeLessThan(PODS);
  await cluster.delete(policy);
  await eventually(async () => expect(await resultsFor('own')).toEqual(['team fail']));
  await eventually(idle);
  await cluster.patch(core('Namespace', '', 'tenant'), { metadata: { labels: { exempt: 'yes' } } });
  await eventually(async () => expect(await resultsFor('own')).toBeUndefined());
  await cluster.delete(classic);
  await eventually(async () => expect(await reportsOf(cluster)).toEqual([]));
  await cluster.delete(own);
});

test('a rule that is not scanned is reported from admission, but not for a dry run or a failed request', async () => {
  await enforce(cluster, { ...classic, spec: { ...classic.spec, background: false } });
  await cluster.create(pod('dry', 'app:1'), { dryRun: 'All' });
  await expect(cluster.create(pod('pod-1', 'app:1'))).rejects.toMatchObject({ status: 409 });
  await cluster.create(pod('real', 'app:1'));
  await eventually(async () => expect(await resultsFor('real')).toEqual(['team fail']));
  await eventually(async () => expect(await metric([thyra], 'thyra_queue_depth{queue="reports"}')).toBe(0));
  expect((await reportsOf(cluster)).map(({ scope }) => scope.name)).toEqual(['real']);
});

test.each(['CREATE', 'UPDATE'])(
  'the scan under a MutatingPolicy on %s gives every resource a row',
  async (operation) => {
    const name = operation.toLowerCase();
    const accounts = { lacking: { [name]: 'yes' }, mutated: { [name]: 'yes', team: 'a' }, other: {} };
    for (const [suffix, labels] of Object.entries(accounts)) {
      await cluster.create(core('ServiceAccount', 'default', `${name}-${suffix}`, {}, { labels }));
    }
    const resourceRules = [
      { apiGroups: [''], apiVersions: ['v1'], operations: [operation], resources: ['serviceaccounts'] },
    ];
    const expression = 'Object{metadata: Object.metadata{labels: {"team": "a"}}}';
    await enforce(cluster, {
      apiVersion: 'policies.kyverno.io/v1',
      kind: 'MutatingPolicy',
      metadata: { name },
      spec: {
        matchConstraints: { resourceRules },
        matchConditions: [{ name: 'chosen', expression: `object.metadata.?labels.${name}.hasValue()` }],
        mutations: [{ patchType: 'ApplyConfiguration', applyConfiguration: { expression } }],
      },
    });
    for (const [suffix, result] of Object.entries({ lacking: 'fail', mutated: 'pass', other: 'skip' })) {
      await eventually(async () => expect(await resultsFor(`${name}-${suffix}`)).toContain(`${name} ${result}`));
    }
  },
);

describe('rows from admission', () => {
  const map = (name, labels) => core('ConfigMap', 'default', name, {}, { labels: { judged: 'yes', ...labels } });
  const match = {
    any: ['ConfigMap', 'PersistentVolumeClaim', 'Node'].flatMap((kind) => matching(kind, { judged: 'yes' }).any),
  };
  const rule = { validate: classic.spec.rules[0].validate, match };
  const byUser = {
    ...rule,
    validate: { ...rule.validate, message: '{{ request.userInfo.username }} left out the team.' },
  };
  const both = (result) => [`by-user ${result}`, `plain ${result}`];
  const shows = (name, results) => eventually(async () => expect(await resultsFor(name)).toEqual(results));
  const settled = () =>
    eventually(async () => expect(await metric([thyra], 'thyra_queue_depth{queue="reports"}')).toBe(0));
  const waiting = async () =>
    (await pendingRecords(cluster)).flatMap(({ spec }) => spec.batches.map(({ subject }) => subject.name));
  const reported = async (prefix) => (await reportsOf(cluster)).filter(({ scope }) => scope.name.startsWith(prefix));
  const review = (operation, object, oldObject) =>
    sendReview(`${thyra.url}/validate/fail`, 'ConfigMap', { uid: 'forged', operation, object, oldObject });
  /** Has the API server refuse every write of a report, at once or after a long wait. What it gives ends that. */
  async function refuseReports({ slowly = false } = {}) {
    let hangs = false;
    const sockets = [];
    const webhook = createServer((socket) => (hangs ? sockets.push(socket.on('error', () => {})) : socket.destroy()));
    await once(webhook.listen(0, '127.0.0.1').unref(), 'listening');
    const rules = [{ apiGroups: ['wgpolicyk8s.io'], apiVersions: ['*'], operations: ['*'], resources: ['*'] }];
    const clientConfig = { url: `https://127.0.0.1:${webhook.address().port}` };
    const refusal = await cluster.create({
      apiVersion: 'admissionregistration.k8s.io/v1',
      kind: 'ValidatingWebhookConfiguration',
      metadata: { name: 'no-reports' },
      webhooks: [
        {
          name: 'no.reports.example',
          rules,
          clientConfig,
          sideEffects: 'None',
          admissionReviewVersions: ['v1'],
          timeoutSeconds: 30,
        },
      ],
    });
    const probe = { apiVersion: 'wgpolicyk8s.io/v1alpha2', kind: 'PolicyReport', metadata: map('probe').metadata };
    await eventually(() => expect(cluster.create(probe, { dryRun: 'All' })).rejects.toThrow('no.reports.example'));
    hangs = slowly;
    return () => {
      webhook.close();
      for (const socket of sockets) socket.destroy();
      return cluster.delete(refusal);
    };
  }

  beforeAll(async () => {
    await enforce(cluster, clusterPolicy('plain', rule, { background: false }));
    await enforce(cluster, clusterPolicy('by-user', byUser, { background: false }));
  });

  test('name their version, and go when it stops matching unless they are about a request', async () => {
    const { metadata } = await cluster.create(map('moved'));
    await shows('moved', both('fail'));
    const [{ results }] = await reported('moved');
    expect(results.map((row) => row.properties.resourceVersion)).toEqual(Array(2).fill(metadata.resourceVersion));
    await cluster.patch(map('moved'), { metadata: { labels: { judged: 'no' } } });
    await shows('moved', ['by-user fail']);
  });

  test('follow an update that only removes a field, of which the API server notes no time', async () => {
    await cluster.patch(pod('pod-1'), { metadata: { labels: { team: null } } });
    await shows('pod-1', ['team fail']);
  });

  test('are written for a resource whose status is filled in after admission', async () => {
    const spec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
    await cluster.create({ ...map('claim'), kind: 'PersistentVolumeClaim', spec });
    await shows('claim', both('fail'));
  });

  test('are written for a request that the next one overtakes at once', async () => {
    await cluster.create(map('overtaken', { team: 'a' }));
    await cluster.patch(map('overtaken'), { metadata: { labels: { team: null } } });
    await cluster.patch(map('overtaken'), { metadata: { labels: { judged: 'no' } } });
    await shows('overtaken', ['by-user fail']);
  });

  test('are not written for a forged review, even when a real change follows', async () => {
    const stored = await cluster.create(map('forged'));
    await shows('forged', both('fail'));
    const changed = (metadata) => ({ ...stored, metadata: { ...stored.metadata, ...metadata } });
    await review('CREATE', changed({ annotations: { a: 'b' } }));
    await review('UPDATE', stored, changed({ resourceVersion: '1' }));
    await review('UPDATE', stored, stored);
    await review('UPDATE', changed({ annotations: { a: 'b' } }), stored);
    await cluster.patch(stored, { metadata: { labels: { judged: 'no' } } });
    await settled();
    await shows('forged', ['by-user fail']);
    expect(JSON.stringify(await reported('forged'))).not.toContain('mallory');
  });

  test('of a mutation are written only if that very request is stored', async () => {
    const mutate = { patchStrategicMerge: { data: { added: 'yes' } } };
    const policy = clusterPolicy('adding', { match: matching('ConfigMap', { adding: 'yes' }), mutate });
    const plain = (name) => core('ConfigMap', 'default', `adding-${name}`, { data: { key: '' } });
    const chosen = { metadata: { labels: { adding: 'yes' } } };
    const invalid = { ...chosen, data: { 'not a key': '' } };
    const named = (name, body) => ({
      ...plain(name),
      ...body,
      metadata: { ...plain(name).metadata, ...body.metadata },
    });
    await enforce(cluster, policy);
    await expect(cluster.create(named('refused', invalid))).rejects.toMatchObject({ status: 422 });
    // The API server checks a name only after the mutations, and no URL can hold these.
    for (const name of ['a%b', 'a/b', 'a'.repeat(1_200_000)]) {
      await eventually(() => expect(cluster.create(named(name, chosen))).rejects.toMatchObject({ status: 422 }));
    }
    await cluster.create(plain('refused'));
    await expect(cluster.patch(plain('refused'), invalid)).rejects.toMatchObject({ status: 422 });
    await cluster.patch(plain('refused'), { data: { other: '' } });
    await cluster.create(named('created', chosen));
    await cluster.create(plain('updated'));
    await cluster.patch(plain('updated'), chosen);
    for (const name of ['created', 'updated']) await shows(`adding-${name}`, ['adding pass']);
    await settled();
    expect(await resultsFor('adding-refused')).toBeUndefined();
  });

  test('outlast refused writes and a restart', async () => {
    const allow = await refuseReports();
    await inParallel(20, 8, (at) => cluster.create(map(`restarted-${at}`)));
    await thyra.kill('SIGTERM');
    expect(new Set(await waiting()).size).toBe(20);
    await thyra.start();
    await eventually(async () => (await metric([thyra], 'thyra_queue_retries_total{queue="reports-stuck"}')) > 0);
    await allow();
    await eventually(async () => expect(await reported('restarted-')).toHaveLength(20));
    await eventually(async () => expect(await pendingRecords(cluster)).toEqual([]));
  });

  test('are not held up by a namespace that refuses thousands, whose own are written once it stops', async () => {
    const allow = await refuseCreation(cluster, 'tenant', 'wgpolicyk8s.io/v1alpha2', 'PolicyReport');
    const at = Date.now();
    const row = { source: 'kyverno', policy: 'plain', rule: 'rule', result: 'pass', message: '', scored: true };
    /** Stores a record as a replica would, with one batch for each unit. */
    const store = async (object, units) => {
      const {
        apiVersion,
        kind,
        metadata: { name, namespace, uid },
      } = await cluster.create(object);
      const batches = units.map((unit) => ({
        subject: { apiVersion, kind, name, namespace, uid },
        at,
        units: [[`kyverno plain ${unit}`, 'ClusterPolicy//plain']],
        rows: unit === units[0] ? [{ ...row, rule: unit }] : [],
      }));
      const metadata = { name: `report-${name}`, namespace: 'kyverno', labels: { 'thyra/work': 'report' } };
      await cluster.create({
        apiVersion: 'kyverno.io/v2',
        kind: 'UpdateRequest',
        metadata,
        spec: { requestType: 'report', batches },
      });
    };
    const units = Array.from({ length: 500 }, (_, unit) => `rule-${unit}`);
    await inParallel(12, 4, (record) => store(core('ConfigMap', 'tenant', `held-${record}`), units));
    await store(core('ConfigMap', 'default', 'bystander'), ['rule']);
    await shows('bystander', ['plain pass']);
    await allow();
    await eventually(async () => expect(await pendingRecords(cluster)).toEqual([]));
    expect(await reported('held-')).toHaveLength(12);
  });

  test('outlast a crash if they have waited, and are else worked out again or shown as errors', async () => {
    for (const name of ['changed', 'untouched']) await cluster.create(map(name, { team: 'a' }));
    for (const name of ['changed', 'untouched']) await shows(name, both('pass'));
    const allow = await refuseReports({ slowly: true });
    await cluster.patch(map('changed'), { metadata: { labels: { team: null } } });
    // The first four keep every writer busy.
    const names = Array.from({ length: 8 }, (_, at) => `crashed-${at}`);
    for (const name of names) await cluster.create(map(name));
    await eventually(async () => expect(await waiting()).toContain(names.at(-1)));
    await thyra.kill('SIGKILL');
    const saved = await waiting();
    await allow();
    // This saves the wait for the dead replica's Leases to run out.
    for (const lease of await cluster.list('coordination.k8s.io/v1', 'Lease', { namespace: 'kyverno' })) {
      const typed = { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease', ...lease };
      await cluster.patch(typed, { spec: { leaseDurationSeconds: 1 } });
    }
    await thyra.start();
    for (const name of ['changed', ...names]) {
      await shows(name, saved.includes(name) ? both('fail') : ['by-user error', 'plain fail']);
    }
    await eventually(async () => expect(await pendingRecords(cluster)).toEqual([]));
    expect(await resultsFor('untouched')).toEqual(both('pass'));
  });

  test('are repaired for a Node unless the control plane wrote it, for a mutation that has no row, and after a refusal', async () => {
    const reports = async () => [
      ...(await reportsOf(cluster)),
      ...(await cluster.list('wgpolicyk8s.io/v1alpha2', 'ClusterPolicyReport')),
    ];
    const lost = async () => (await reports()).filter(({ scope }) => scope.name.startsWith('lost-'));
    const lostSince = Date.now() - 2000;
    const node = (name) => core('Node', '', name, {}, { labels: { judged: 'yes' } });
    const adding = (metadata) => core('ConfigMap', 'tenant', '', {}, { labels: { adding: 'yes' }, ...metadata });
    await cluster.create(node('lost-node'));
    await cluster.create(adding({ name: 'lost-mutated' }));
    await cluster.create(adding({ generateName: 'lost-unnamed' }));
    const asControlPlane = { 'impersonate-user': 'system:apiserver' };
    await grant(cluster, 'system:apiserver', [{ apiGroups: [''], resources: ['nodes'], verbs: ['create'] }]);
    await cluster.request('POST', '/api/v1/nodes?fieldManager=kube-apiserver', node('lost-unjudged'), asControlPlane);
    await eventually(async () => expect(await lost()).toHaveLength(2));
    for (const report of await lost()) await cluster.delete(report);
    const allow = await refuseCreation(cluster, 'tenant', 'wgpolicyk8s.io/v1alpha2', 'PolicyReport');
    const metadata = { name: 'report-lost-test', namespace: 'kyverno', labels: { 'thyra/work': 'report' } };
    await cluster.create({
      apiVersion: 'kyverno.io/v2',
      kind: 'UpdateRequest',
      metadata,
      spec: { requestType: 'report', lostSince },
    });
    const refused = { spec: { namespace: 'tenant' }, status: { message: expect.stringContaining('exceeded quota') } };
    await eventually(async () => expect(await pendingRecords(cluster)).toMatchObject([refused]));
    await allow();
    await eventually(async () => expect(await pendingRecords(cluster)).toEqual([]));
    expect((await lost()).flatMap(({ scope, results }) => results.map((row) => line(scope, row))).sort()).toEqual([
      expect.stringMatching(/lost-mutated \| adding .* error .* would not change the stored resource/),
      expect.stringMatching(/lost-node \| by-user .* error/),
      expect.stringMatching(/lost-node \| plain .* fail/),
    ]);
  });
});
