import { Registry } from 'prom-client';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { Cluster } from '../../../src/cluster/cluster.ts';
import { deleteExactly } from '../../../src/controllers/cleanup/deleter.ts';
import { eventually } from '../eventually.js';
import { startThyra } from '../thyra.js';
import { core, matching, startCluster } from './fixtures.js';

const RBAC = 'rbac.authorization.k8s.io';
const map = (name, labels, data?) => core('ConfigMap', 'default', name, { data }, { labels });
const cleaning = (name, kind, conditions?) => ({
  apiVersion: 'kyverno.io/v2',
  kind: 'ClusterCleanupPolicy',
  metadata: { name },
  spec: { schedule: '@every 1s', match: matching(kind, { set: name }), conditions },
});
let cluster, thyra;
const goes = (object) => eventually(async () => expect(await cluster.get(object)).toBeUndefined());

beforeAll(async () => {
  cluster = await startCluster();
  const role = { apiGroup: RBAC, kind: 'ClusterRole', name: 'sweeper' };
  await cluster.apply([
    {
      apiVersion: `${RBAC}/v1`,
      kind: 'ClusterRole',
      metadata: { name: 'sweeper' },
      rules: [
        { apiGroups: [''], resources: ['configmaps'], verbs: ['get', 'list', 'watch', 'delete'] },
        { apiGroups: ['apps'], resources: ['replicasets'], verbs: ['get', 'list', 'delete'] },
      ],
    },
    {
      apiVersion: `${RBAC}/v1`,
      kind: 'ClusterRoleBinding',
      metadata: { name: 'sweeper' },
      roleRef: role,
      subjects: [{ kind: 'User', name: 'sweeper' }],
    },
  ]);
  thyra = await startThyra(cluster, { flags: ['--cleanup-as=sweeper'] });
});
afterAll(async () => {
  await thyra?.stop('SIGKILL');
  await cluster?.stop();
});

test.concurrent('a policy deletes what its conditions choose, and nothing on which they fail', async () => {
  const maps = [
    map('big', { set: 'sized' }, { size: '9' }),
    map('small', { set: 'sized' }, { size: '1' }),
    map('broken', { set: 'sized' }, { size: '{' }),
  ];
  await cluster.apply(maps);
  const policy = cleaning('sized', 'ConfigMap', {
    all: [{ key: '{{ parse_json(target.data.size) }}', operator: 'NotEquals', value: 1 }],
  });
  await cluster.apply(policy);
  await goes(maps[0]);
  await eventually(async () => expect((await cluster.get(policy)).status.lastExecutionTime).toBeDefined());
  expect(
    (await cluster.list('v1', 'ConfigMap', { labelSelector: 'set=sized' })).map(({ metadata }) => metadata.name),
  ).toEqual(['broken', 'small']);
});

test.concurrent('a policy that names ReplicaSets deletes them, but not in kube-system', async () => {
  const labels = { set: 'empty' };
  const template = { metadata: { labels }, spec: { containers: [{ name: 'a', image: 'a' }] } };
  const spec = { replicas: 0, selector: { matchLabels: labels }, template };
  const [spared, swept] = ['kube-system', 'default'].map((namespace) => ({
    ...core('ReplicaSet', namespace, 'empty', { spec }, { labels }),
    apiVersion: 'apps/v1',
  }));
  const policy = cleaning('empty', 'ReplicaSet');
  await cluster.apply([spared, swept, policy]);
  await eventually(async () => expect((await cluster.get(policy)).status.lastExecutionTime).toBeDefined());
  expect([await cluster.get(spared), await cluster.get(swept)]).toEqual([expect.anything(), undefined]);
});

test('a policy that lacks the rights is refused, with the rule that is missing', async () => {
  await eventually(() =>
    expect(cluster.create(cleaning('secrets', 'Secret'), { dryRun: 'All' })).rejects.toThrow(
      '{apiGroups: [""], resources: [secrets], verbs: [list, delete]}',
    ),
  );
});

test("the ttl label deletes, within the cleanup user's rights alone", async () => {
  const ttl = (value) => ({ 'cleanup.kyverno.io/ttl': value });
  const kept = [
    core('Secret', 'default', 'expired', {}, { labels: ttl('1s') }),
    map('lasting', ttl('1d')),
    map('unreadable', ttl('soon')),
  ];
  await cluster.apply([...kept, map('brief', ttl('2s'))]);
  await goes(map('brief', {}));
  for (const object of kept) expect(await cluster.get(object)).toBeDefined();
});

test('a resource that changed after it was judged is not deleted', async () => {
  const client = await Cluster.open({ kubeconfig: cluster.kubeconfig });
  const host = { cluster: client, flags: {}, registry: new Registry() };
  const remove = ({ metadata }) =>
    deleteExactly(host, { group: '', version: 'v1', resource: 'configmaps' }, metadata, undefined, undefined);
  const judged = await cluster.create(map('moving', {}));
  const changed = await cluster.patch(judged, { data: { keep: 'me' } });
  await expect(remove(judged)).rejects.toMatchObject({ status: 409 });
  expect(await remove(changed)).toBe(true);
  await client.close();
});
