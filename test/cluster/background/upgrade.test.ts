// The JSON file holds what the release 3f44c73 had stored in a cluster when it was killed amid its work: policies,
// triggers, signed resources, the Secret with its key and rules, pending records and a report.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { Cluster } from '../../../src/cluster/cluster.ts';
import { Approvals } from '../../../src/controllers/authors/approvals.ts';
import { compile } from '../../../src/engine/compile.ts';
import { eventually } from '../eventually.js';
import { exchange } from '../http.js';
import { program } from '../programs.js';
import { enforce, startThyra } from '../thyra.js';
import { core, inParallel, pendingRecords, reportsOf, startCluster } from './fixtures.js';
import stored from './stored-by-3f44c73.json' with { type: 'json' };

let cluster, thyra;
const map = (name, namespace = 'default') => core('ConfigMap', namespace, name);
const storedAs = (kind, name) =>
  stored.find((each) => each.kind === kind && (each.scope ?? each.metadata).name === name);
const holds = (object, data) => eventually(async () => expect((await cluster.get(object))?.data).toEqual(data));
const goes = (object) => eventually(async () => expect(await cluster.get(object)).toBeUndefined());

/** Writes straight to etcd, since the API server would give an object another UID. */
async function restore(object) {
  const { name: plural } = await cluster.resourceOf(object);
  const group = object.apiVersion.split('/').at(-2);
  const key = ['/registry', group, plural, object.metadata.namespace, object.metadata.name].filter(Boolean).join('/');
  const body = JSON.stringify({ key: btoa(key), value: Buffer.from(JSON.stringify(object)).toString('base64') });
  expect((await exchange(`${cluster.etcdUrl}/v3/kv/put`, { method: 'POST', body })).status).toBe(200);
}

const tenantPolicy = (name, rule) => ({
  apiVersion: 'kyverno.io/v1',
  kind: 'Policy',
  metadata: { name, namespace: 'later' },
  spec: {
    rules: [{ name: 'rule', match: { any: [{ resources: { kinds: ['PodTemplate'], names: [name] } }] }, ...rule }],
  },
});
const generating = (name, by = 'first') =>
  tenantPolicy(name, {
    generate: { apiVersion: 'v1', kind: 'ConfigMap', namespace: 'later', name, data: { data: { by } } },
  });
const trigger = (name) =>
  core('PodTemplate', 'later', name, { template: { spec: { containers: [{ name: 'a', image: 'a' }] } } });
const readyOf = async (policy) => (await cluster.get(policy)).status.conditions[0];

function shell(script) {
  const PATH = `${dirname(program('kubectl'))}:${process.env.PATH}`;
  const env = { PATH, HOME: cluster.folder, KUBECONFIG: cluster.kubeconfig };
  execFileSync('bash', ['-ec', script], { env, cwd: cluster.folder, stdio: 'pipe' });
}

const WEBHOOKS = {
  apiVersion: 'admissionregistration.k8s.io/v1',
  kind: 'ValidatingWebhookConfiguration',
  metadata: { name: 'kyverno-resource-validating-webhook-cfg' },
};
/** A replica of that release shows itself only by its share of the scan. */
const OLD_REPLICA = {
  apiVersion: 'coordination.k8s.io/v1',
  kind: 'Lease',
  metadata: { name: 'kyverno-scan-0123456789', namespace: 'kyverno' },
  spec: { holderIdentity: 'old', leaseDurationSeconds: 3600, renewTime: new Date().toISOString().replace('Z', '000Z') },
};

beforeAll(async () => {
  cluster = await startCluster();
  await cluster.apply([core('Namespace', '', 'kyverno'), core('Namespace', '', 'later'), map('target', 'later')]);
  // One policy was deleted during the upgrade.
  for (const object of stored) if (object !== storedAs('ClusterPolicy', 'removed')) await restore(object);
  await cluster.create(generating('reviewed'));
  const manual = readFileSync(new URL('../../../docs/background.md', import.meta.url), 'utf8');
  shell(/^KINDS=[^`]*/m.exec(manual)[0].replaceAll('thyra', 'kyverno').replace('| less', '> /dev/null'));
  await cluster.apply([
    generating('unchecked'),
    tenantPolicy('plain', { validate: { failureAction: 'Enforce', deny: {} } }),
  ]);
  const webhook = { name: 'old.kyverno.svc', sideEffects: 'None', admissionReviewVersions: ['v1'] };
  const clientConfig = { url: 'https://127.0.0.1/validate/fail' };
  await cluster.apply([OLD_REPLICA, { ...WEBHOOKS, webhooks: [{ ...webhook, clientConfig }] }]);
  thyra = await startThyra(cluster);
});
afterAll(async () => {
  await thyra?.stop('SIGKILL');
  await cluster?.stop();
});

test('its pending records are carried out', async () => {
  await holds(map('create', 'later'), { was: 'nothing' });
  await holds(map('update', 'later'), { was: 'first' });
  await holds(map('target', 'later'), { was: btoa('example') });
  await eventually(async () => expect(await pendingRecords(cluster)).toEqual([]));
});

test('the resources that it signed are repaired, follow their source, and go with their trigger or policy', async () => {
  for (const name of ['data-1', 'cel']) await cluster.patch(map(name), { data: { drift: 'yes' } });
  await cluster.patch(map('source'), { data: { key: '2' } });
  await holds(map('data-1'), { by: 'kubernetes-admin' });
  await holds(map('cel'), { key: 'cel' });
  await holds(map('copy'), { key: '2' });
  for (const name of ['data-1', 'cel', 'copy']) {
    expect((await cluster.get(map(name))).metadata.uid).toBe(storedAs('ConfigMap', name).metadata.uid);
  }
  await eventually(() => cluster.delete(core('ServiceAccount', 'default', 'data-2')));
  await goes(map('data-2'));
  await goes(map('removed'));
});

test('its report keeps its rows and their times, and is then updated in place', async () => {
  const before = storedAs('PolicyReport', 'cel');
  const report = async () => (await reportsOf(cluster)).find(({ scope }) => scope.name === 'cel');
  expect((await report()).results).toEqual(before.results);
  await cluster.patch(core('ServiceAccount', 'default', 'cel'), { metadata: { labels: { team: 'a' } } });
  await eventually(async () => expect((await report()).summary).toMatchObject({ fail: 0, pass: 2 }));
  expect((await report()).metadata.uid).toBe(before.metadata.uid);
});

test('a namespaced policy that needs no rights, or that was approved ahead, works untouched', async () => {
  for (const policy of [tenantPolicy('plain', {}), generating('reviewed')]) {
    await eventually(async () => expect((await readyOf(policy)).status).toBe('True'));
  }
  await expect(cluster.create(trigger('plain'))).rejects.toThrow('denied');
  await cluster.create(trigger('reviewed'));
  await holds(map('reviewed', 'later'), { by: 'first' });
});

test('the work of an unchecked one waits, whatever its tenant does, until the command in its status is run', async () => {
  const policy = generating('unchecked');
  await eventually(async () => expect((await readyOf(policy)).status).toBe('False'));
  const live = await cluster.patch(policy, { metadata: { annotations: { 'thyra.io/unapproved': 'false' } } });
  const { uid, generation } = live.metadata;
  await cluster.create(core('ConfigMap', 'later', 'kyverno-approved', { data: { policies: `${uid} ${generation}` } }));
  // The last ones would end the line of their approval early, or pass for another UID only until they are written.
  const uids = [`${uid} ${generation}\n`, ` ${uid}`, [uid]];
  for (const forged of [{}, { name: 'other' }, ...uids.map((each) => ({ uid: each }))]) {
    const request = {
      uid: 'forged',
      kind: { group: 'kyverno.io', version: 'v1', kind: 'Policy' },
      resource: { group: 'kyverno.io', version: 'v1', resource: 'policies' },
      operation: 'CREATE',
      userInfo: { username: 'admin', groups: ['system:masters'] },
      object: { ...live, metadata: { ...live.metadata, ...forged } },
    };
    const body = JSON.stringify({ apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', request });
    const headers = { 'content-type': 'application/json' };
    const { text } = await exchange(`${thyra.url}/policyvalidate`, {
      rejectUnauthorized: false,
      method: 'POST',
      headers,
      body,
    });
    if (!forged.uid) expect(JSON.parse(text).response.allowed).toBe(true);
  }
  const approvals = await cluster.list('v1', 'ConfigMap', { fieldSelector: 'metadata.namespace=kyverno' });
  expect(approvals.flatMap(({ data }) => (data.for ? JSON.parse(data.for).name : []))).toEqual(['other']);
  await cluster.create(trigger('unchecked'));
  await eventually(async () => expect((await pendingRecords(cluster))[0].status.message).toContain('approval'));
  expect(await cluster.get(map('unchecked', 'later'))).toBeUndefined();

  shell(/kubectl .*/.exec((await readyOf(policy)).message)[0]);
  await holds(map('unchecked', 'later'), { by: 'first' });
  await eventually(async () => expect((await readyOf(policy)).status).toBe('True'));
});

test('a checked edit is approved, and one that went past the webhook is not', async () => {
  await enforce(cluster, generating('edited'));
  await enforce(cluster, generating('edited', 'second'));
  const live = await cluster.get(generating('edited'));
  // The leader would do this after some minutes.
  const client = await Cluster.open({ kubeconfig: cluster.kubeconfig });
  const approvals = new Approvals(client, { name: 'kyverno', namespace: 'kyverno' });
  await approvals.ready.then(() => approvals.tidy(compile([]), Infinity)).finally(() => client.close());
  const kept = await cluster.list('v1', 'ConfigMap', { fieldSelector: 'metadata.namespace=kyverno' });
  expect(kept.filter(({ data }) => data.for).map(({ data }) => data.policies)).toEqual([`${live.metadata.uid} 2`]);
  expect(kept.filter(({ data }) => !data.for)).toHaveLength(2);

  const metadata = { ...live.metadata, generation: live.metadata.generation + 1, resourceVersion: undefined };
  await restore({ ...generating('edited', 'third'), metadata });
  await eventually(async () => expect((await readyOf(live)).message).toContain('no check of its author'));
});

test('a write that raises the generation and changes nothing is approved too', async () => {
  const context = [{ name: 'other', configMap: { name: 'other', namespace: 'later' } }];
  const policy = tenantPolicy('whole', {
    context,
    mutate: { patchStrategicMerge: { template: { spec: { priority: 1 } } } },
  });
  await enforce(cluster, policy);
  // The API server takes 1.0 for a change, and then stores it and sends it as 1.
  const patch = JSON.stringify({ spec: (await cluster.get(policy)).spec }).replace('"priority":1', '$&.0');
  shell(`kubectl -n later patch policies.kyverno.io whole --type merge -p '${patch}'`);
  await eventually(async () => expect(await readyOf(policy)).toMatchObject({ observedGeneration: 2, status: 'True' }));
});

test('namespaces come to share a webhook only when the last replica that may not know its path has gone', async () => {
  const policyIn = (namespace) => {
    const { spec, ...policy } = tenantPolicy('plain', { validate: { deny: {} } });
    const webhookConfiguration = { matchConditions: [{ name: 'always', expression: 'true' }] };
    return {
      ...policy,
      metadata: { name: 'plain', namespace },
      spec: { ...spec, background: false, webhookConfiguration },
    };
  };
  await inParallel(51, 8, (at) => cluster.apply([core('Namespace', '', `team-${at}`), policyIn(`team-${at}`)]));
  const count = async (text) =>
    (await cluster.get(WEBHOOKS)).webhooks.filter(({ clientConfig }) => clientConfig.url.includes(text)).length;
  await eventually(async () => expect(await count('/finegrained/team-')).toBe(51));
  await cluster.delete(OLD_REPLICA);
  await eventually(async () => expect([await count('/pooled/'), await count('/finegrained/team-')]).toEqual([1, 0]));
});
