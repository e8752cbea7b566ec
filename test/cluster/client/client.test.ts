import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { ApiClient } from '../../../src/cluster/api-client.ts';
import { Cache } from '../../../src/cluster/cache.ts';
import { Cluster } from '../../../src/cluster/cluster.ts';
import { findConnection, serviceAccountConnection } from '../../../src/cluster/connection.ts';
import { campaign } from '../../../src/cluster/leader.ts';
import { livePorts } from '../../../src/cluster/live-ports.ts';
import { Transport } from '../../../src/cluster/transport.ts';
import { issue } from '../../../src/controllers/certificates/issue.ts';
import { startControlPlane } from '../control-plane.js';
import { eventually } from '../eventually.js';
import { exchange } from '../http.js';

const MAPS = { group: '', version: 'v1', resource: 'configmaps', namespace: 'default' };
const map = (name, data = {}, labels = {}) => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name, namespace: 'default', labels },
  data,
});
let plane, cluster, ports;

beforeAll(async () => {
  // Secrets are listed straight from etcd, so that a compaction ends a list of them at once.
  plane = await startControlPlane({ apiServerFlags: ['--watch-cache-sizes=secrets#0'] });
  cluster = await Cluster.open({ kubeconfig: plane.kubeconfig, follow: true });
  ports = livePorts(cluster, {});
});
afterAll(async () => {
  await cluster?.close();
  await plane?.stop();
});

test('lists in pages, and gives each item its kind', async () => {
  await Promise.all(
    Array.from({ length: 260 }, (_, at) => cluster.api.create(MAPS, map(`page-${at}`, {}, { set: 'pages' }))),
  );
  const sizes = [];
  for await (const { items } of cluster.api.pages({ ...MAPS, labelSelector: 'set=pages' })) sizes.push(items.length);
  expect(sizes).toEqual([250, 10]);
  const found = await ports.listResources({
    apiVersion: 'v1',
    kind: 'ConfigMap',
    selector: { matchLabels: { set: 'pa*' } },
  });
  expect(found).toHaveLength(260);
  expect(found[0]).toMatchObject({ apiVersion: 'v1', kind: 'ConfigMap' });
  await expect(cluster.api.call('GET', '/api/v1/configmaps', { maxBytes: 1000 })).rejects.toThrow(
    'limit of 1000 bytes',
  );
});

test('a list whose snapshot is compacted fails, unless it may go on in a newer one', async () => {
  const secrets = { ...MAPS, resource: 'secrets' };
  const create = (name) => cluster.api.create(secrets, { metadata: { name } });
  await Promise.all(Array.from({ length: 260 }, (_, at) => create(`secret-${at}`)));
  const [exact, drifting] = [cluster.api.pages(secrets), cluster.api.pages(secrets, undefined, true)];
  await exact.next();
  const { items } = (await drifting.next()).value;

  const revision = (await create('the-latest')).metadata.resourceVersion;
  const body = JSON.stringify({ revision, physical: true });
  expect((await exchange(`${plane.etcdUrl}/v3/kv/compaction`, { method: 'POST', body })).status).toBe(200);

  await expect(exact.next()).rejects.toMatchObject({ status: 410 });
  for await (const page of drifting) items.push(...page.items);
  expect(items).toEqual(await plane.list('v1', 'Secret', { namespace: 'default' }));
  expect(items).toHaveLength(261);
});

test('a throttled call is made five times, and succeeds if it is let through meanwhile', async () => {
  // An eviction that a disruption budget forbids is answered with 429.
  const metadata = { namespace: 'default', name: 'guarded' };
  const pod = { apiVersion: 'v1', kind: 'Pod', metadata, spec: { containers: [{ name: 'a', image: 'a' }] } };
  const budget = { apiVersion: 'policy/v1', kind: 'PodDisruptionBudget', metadata, spec: { selector: {} } };
  await plane.apply([pod, budget]);
  const setStatus = async (object, status) =>
    plane.request('PATCH', `${await plane.pathOf(object)}/status`, { status });
  await setStatus(pod, { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] });
  await setStatus(budget, { observedGeneration: 1 });
  const evict = () =>
    cluster.api.create(
      { ...MAPS, resource: 'pods', name: 'guarded', subresource: 'eviction' },
      { apiVersion: 'policy/v1', kind: 'Eviction', metadata },
    );
  const refusals = async () =>
    Number(
      /^apiserver_request_total\{code="429".*"eviction".* (\d+)$/m.exec(await plane.request('GET', '/metrics'))[1],
    );

  await expect(evict()).rejects.toMatchObject({ status: 429 });
  await eventually(async () => expect(await refusals()).toBe(5));
  const relent = eventually(async () => (await refusals()) > 5).then(() => plane.delete(budget));
  await Promise.all([evict(), relent]);
  expect(await plane.get(pod)).toBeUndefined();
});

test('discovery follows a new CRD, and its schema is found', async () => {
  const openAPIV3Schema = { type: 'object', properties: { size: { type: 'integer' } } };
  await plane.apply({
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: 'gears.example.test' },
    spec: {
      group: 'example.test',
      scope: 'Cluster',
      names: { plural: 'gears', kind: 'Gear' },
      versions: [{ name: 'v1', served: true, storage: true, schema: { openAPIV3Schema } }],
    },
  });
  await eventually(() => expect(ports.discovery().findKind({ kind: 'Gear' })).toMatchObject({ namespaced: false }));
  expect(await ports.customSchema({ group: 'example.test', version: 'v1', kind: 'Gear' })).toEqual(openAPIV3Schema);
  expect(
    ports.discovery().resources.find((row) => row.resource === 'pods' && row.subresource === 'exec'),
  ).toMatchObject({
    kind: 'Pod',
    bodyKind: { group: '', version: 'v1', kind: 'PodExecOptions' },
  });
});

test('Namespaces, ConfigMaps and roles come to be answered at once, and stay current', async () => {
  await plane.apply(map('settings', { mode: 'a' }));
  const settings = { apiVersion: 'v1', kind: 'ConfigMap', namespace: 'default', name: 'settings' };
  expect((await ports.getResource(settings)).data).toEqual({ mode: 'a' });
  await plane.apply(map('settings', { mode: 'b' }));
  await eventually(() => expect(ports.getResource(settings).data).toEqual({ mode: 'b' }));
  await eventually(() =>
    expect(ports.getResource({ apiVersion: 'v1', kind: 'Namespace', name: 'default' }).kind).toBe('Namespace'),
  );
  expect(await ports.getResource({ apiVersion: 'v1', kind: 'Namespace', name: 'absent' })).toBeUndefined();

  const robot = { username: 'system:serviceaccount:default:robot' };
  expect(await ports.roles(robot)).toEqual({ roles: [], clusterRoles: [] });
  await plane.apply({
    apiVersion: 'rbac.authorization.k8s.io/v1',
    kind: 'RoleBinding',
    metadata: { name: 'robot', namespace: 'default' },
    roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'Role', name: 'reader' },
    subjects: [{ kind: 'ServiceAccount', name: 'robot' }],
  });
  await eventually(() => expect(ports.roles(robot)).toEqual({ roles: ['default:reader'], clusterRoles: [] }));
});

test('calls the API and the authorizer', async () => {
  const list = await ports.apiCall({
    method: 'GET',
    path: '/api/v1/namespaces?labelSelector=kubernetes.io/metadata.name in (default)',
  });
  expect(list.items).toHaveLength(1);
  await expect(ports.apiCall({ method: 'GET', path: '/api/v1/namespaces/absent' })).rejects.toThrow(
    '"absent" not found',
  );
  const resourceAttributes = { verb: 'delete', resource: 'pods' };
  expect((await ports.authorize({ user: { username: 'nobody' }, resourceAttributes })).allowed).toBe(false);
  expect(
    (await ports.authorize({ user: { username: 'a', groups: ['system:masters'] }, resourceAttributes })).allowed,
  ).toBe(true);
});

test("picks up a service account's new token", async () => {
  const folder = join(plane.folder, 'account');
  mkdirSync(folder);
  for (const [name, text] of Object.entries({ 'ca.crt': plane.ca, namespace: 'default', token: 'expired' })) {
    writeFileSync(join(folder, name), text);
  }
  const api = new ApiClient(new Transport(serviceAccountConnection('127.0.0.1', new URL(plane.url).port, folder)));
  await expect(api.list(MAPS)).rejects.toMatchObject({ status: 401 });
  writeFileSync(join(folder, 'token'), `${plane.token}\n`);
  expect(await api.get({ ...MAPS, name: 'settings' })).toBeDefined();
  await api.close();
});

test.each(['service account', 'kubeconfig'])('picks up a new authority from its %s', async (source) => {
  const folder = join(plane.folder, source);
  mkdirSync(folder);
  const writeFiles = (ca) => {
    const kubeconfig = JSON.stringify({
      'current-context': 'c',
      clusters: [{ name: 'c', cluster: { server: plane.url, 'certificate-authority-data': btoa(ca) } }],
      users: [{ name: 'c', user: { token: plane.token } }],
      contexts: [{ name: 'c', context: { cluster: 'c', user: 'c' } }],
    });
    const files = { 'ca.crt': ca, namespace: 'default', token: plane.token, kubeconfig };
    for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
  };
  writeFiles((await issue({ commonName: 'retired', hosts: [], milliseconds: 60_000 })).cert);
  const connection =
    source === 'kubeconfig'
      ? await findConnection({ kubeconfig: join(folder, 'kubeconfig') })
      : serviceAccountConnection('127.0.0.1', new URL(plane.url).port, folder);
  const api = new ApiClient(new Transport(connection));
  await expect(api.list(MAPS)).rejects.toThrow('certificate');
  writeFiles(plane.ca);
  await eventually(() => api.list(MAPS));
  await api.close();
});

test('runs a credential plugin, and says what a kubeconfig lacks', async () => {
  const credential = JSON.stringify({ status: { token: plane.token } });
  const kubeconfig = join(plane.folder, 'plugin-config');
  writeFileSync(
    kubeconfig,
    JSON.stringify({
      clusters: [{ name: 'c', cluster: { server: plane.url, 'certificate-authority': 'apiserver.crt' } }],
      users: [{ name: 'u', user: { exec: { command: process.execPath, args: ['-p', JSON.stringify(credential)] } } }],
      contexts: [{ name: 'x', context: { cluster: 'c', user: 'u' } }],
    }),
  );
  await expect(Cluster.open({ kubeconfig })).rejects.toThrow('no current context');
  const other = await Cluster.open({ kubeconfig, context: 'x' });
  expect(await other.api.get({ ...MAPS, name: 'settings' })).toBeDefined();
  await other.close();
});

test('one of two leads, and the other takes over when it stops', async () => {
  const terms = new Map();
  const stand = (identity) => {
    const life = new AbortController();
    const options = { namespace: 'default', name: 'lead', identity, leaseSeconds: 8 };
    return { life, done: campaign({ ...cluster, signal: life.signal }, options, (term) => terms.set(identity, term)) };
  };
  const candidates = { a: stand('a'), b: stand('b') };
  await eventually(() => terms.size > 0);
  const [[first, term]] = terms;
  expect(terms.size).toBe(1);
  candidates[first].life.abort();
  expect(term.aborted).toBe(true);
  await eventually(() => terms.size === 2);
  for (const { life } of Object.values(candidates)) life.abort();
  await Promise.all([candidates.a.done, candidates.b.done]);
});

test('a Lease that cannot be taken is a warning, once', async () => {
  const life = new AbortController();
  const log = { debug: vi.fn(), warn: vi.fn() };
  const options = { namespace: 'absent', name: 'lead', identity: 'a', leaseSeconds: 8 };
  const done = campaign({ api: cluster.api, log, signal: life.signal }, options, () => {});
  await eventually(() => expect(log.debug).toHaveBeenCalled());
  life.abort();
  await done;
  const warnings = log.warn.mock.calls.map(([{ error }]) => error);
  expect(warnings.filter((error) => error === 'namespaces "absent" not found')).toHaveLength(1);
});

test('a custom kind stays known while the API server starts, and goes with its definition', async () => {
  const findGear = () => ports.discovery().findKind({ kind: 'Gear' });
  const gear = findGear();
  const seen = new Set();
  let isRestarting = true;
  const restart = plane.restartApiServer().finally(() => (isRestarting = false));
  while (isRestarting) {
    await cluster.discovery.refresh().catch(() => sleep(10));
    seen.add(findGear()?.resource);
  }
  await restart;
  expect([...seen]).toEqual([gear.resource]);
  await plane.request('DELETE', '/apis/apiextensions.k8s.io/v1/customresourcedefinitions/gears.example.test');
  await eventually(() => expect(findGear()).toBeUndefined());
});

test('a cache misses nothing across a restart of the API server', async () => {
  await plane.apply([map('kept', { n: '1' }, { set: 'w' }), map('doomed', {}, { set: 'w' })]);
  let isCutOff = false;
  // While the watch is held back the server restarts twice, so that the version that it resumes from is gone.
  const watch = (...args) =>
    isCutOff ? cluster.api.watch({ ...MAPS, namespace: '..' }, '', args[2]) : cluster.api.watch(...args);
  const statuses = [];
  const cache = new Cache(
    { ...cluster, api: { pages: (...args) => cluster.api.pages(...args), watch } },
    { ...MAPS, labelSelector: 'set=w' },
    { project: ({ data }) => data?.n ?? '', onFailure: (error) => statuses.push(error.status) },
  );
  await cache.ready;
  isCutOff = true;
  await plane.restartApiServer();
  await plane.apply(map('kept', { n: '2' }, { set: 'w' }));
  await plane.delete(map('doomed'));
  await plane.restartApiServer();
  isCutOff = false;
  await eventually(() =>
    expect({ keys: cache.keys(), values: cache.values() }).toEqual({ keys: ['default/kept'], values: ['2'] }),
  );
  expect(statuses).toContain(410);
});
