// The JSON file holds what the release 3f44c73 had stored in a cluster when it was killed amid its work: policies,
// triggers, signed resources, the Secret with its key and rules, pending records and a report.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { eventually } from '../eventually.js';
import { exchange } from '../http.js';
import { startThyra } from '../thyra.js';
import { core, pendingRecords, reportsOf, startCluster } from './fixtures.js';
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

beforeAll(async () => {
  cluster = await startCluster();
  await cluster.apply([core('Namespace', '', 'kyverno'), core('Namespace', '', 'later'), map('target', 'later')]);
  // One policy was deleted during the upgrade.
  for (const object of stored) if (object !== storedAs('ClusterPolicy', 'removed')) await restore(object);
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
