import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { clusterPolicy, pod, requireLabel, reviewOf, validatingPolicy } from '../../webhook/fixtures.ts';
import { temporaryFolder } from '../child.js';
import { startControlPlane } from '../control-plane.js';
import { eventually } from '../eventually.js';
import { exchange } from '../http.js';
import { program } from '../programs.js';
import { forward } from '../service-proxy.js';
import { enforce, installCrds, startThyra } from '../thyra.js';
import { attempt, configuration } from './fixtures.ts';

const OPTIONS = { name: 'thyra', namespace: 'thyra', flags: ['--lease-seconds', '4'] };
let cluster, leader, follower, link;

/** The follower's way to the API server. It can hold back what the API server sends. */
async function startLink() {
  const clients = new Set();
  let state = 'open';
  const server = createServer((client) => {
    clients.add(client.on('close', () => clients.delete(client)).on('error', () => {}));

    forward(client, Number(new URL(cluster.url).port));
    if (state === 'held') client.cork();
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  const kubeconfig = join(cluster.folder, 'linked-config');
  const url = `https://127.0.0.1:${server.address().port}`;
  writeFileSync(kubeconfig, readFileSync(cluster.kubeconfig, 'utf8').replace(cluster.url, url));
  const set = (next) => {
    state = next;
    for (const client of clients) client[{ open: 'uncork', held: 'cork' }[next]]();
  };
  return { kubeconfig, set };
}

const folder = temporaryFolder('client-certificate');
const pathOf = (name) => join(folder.path, name);

/** Gives the file by which the API server presents a client certificate to every webhook. */
function writeAdmissionConfig() {
  const order = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=kube-apiserver'.split(' ');
  execFileSync(program('openssl'), [...order, '-keyout', pathOf('key'), '-out', pathOf('cert')], { stdio: 'pipe' });
  const users = [{ name: '*', user: { 'client-certificate': pathOf('cert'), 'client-key': pathOf('key') } }];
  writeFileSync(pathOf('kubeconfig'), JSON.stringify({ apiVersion: 'v1', kind: 'Config', users }));
  const apiVersion = 'apiserver.config.k8s.io/v1';
  const plugins = ['Validating', 'Mutating'].map((verb) => ({
    name: `${verb}AdmissionWebhook`,
    configuration: { apiVersion, kind: 'WebhookAdmissionConfiguration', kubeConfigFile: pathOf('kubeconfig') },
  }));
  writeFileSync(pathOf('admission'), JSON.stringify({ apiVersion, kind: 'AdmissionConfiguration', plugins }));
  return pathOf('admission');
}

// The API server calls only the leader, which demands its certificate. Tests send their own reviews to the follower.
beforeAll(async () => {
  cluster = await startControlPlane({ apiServerFlags: [`--admission-control-config-file=${writeAdmissionConfig()}`] });
  await installCrds(cluster);
  link = await startLink();
  const clients = ['--client-ca', pathOf('cert'), '--client-names', 'kube-apiserver'];
  leader = await startThyra(cluster, { ...OPTIONS, flags: [...OPTIONS.flags, ...clients] });
  const flags = [...OPTIONS.flags, '--webhook-url', leader.webhookUrl];
  follower = await startThyra(cluster, { ...OPTIONS, flags, kubeconfig: link.kubeconfig });
});
afterAll(() => Promise.all([leader?.stop(), follower?.stop(), cluster?.stop()]).finally(folder.remove));

const isReady = async (replica) => (await replica.get('/readyz')).status === 200;
const contactAge = async (replica) =>
  Number(/^thyra_api_contact_age_seconds (.*)$/m.exec((await replica.get('/metrics')).text)[1]);

async function verdictOf(replica, object) {
  const [headers, body] = [{ 'content-type': 'application/json' }, JSON.stringify(reviewOf(object))];
  const options = { method: 'POST', headers, body, rejectUnauthorized: false, agent: false };
  return JSON.parse((await exchange(`${replica.url}/validate`, options)).text).response;
}

test('the API server gets a verdict with its client certificate, and nobody does without', async () => {
  await enforce(cluster, requireLabel('team'));
  expect(await attempt(cluster, pod())).toContain('needs team');
  const reply = await exchange(`${leader.url}/validate`, { method: 'POST', body: '{}', rejectUnauthorized: false });
  expect(reply.status).toBe(403);
});

test('a policy is Ready only when each replica enforces it or has turned unready', async () => {
  await enforce(cluster, requireLabel('team'));
  expect((await verdictOf(follower, pod())).allowed).toBe(false);

  link.set('held');
  await enforce(cluster, requireLabel('tier'));
  expect(await Promise.all([leader, follower].map(isReady))).toEqual([true, false]);
  expect(await contactAge(follower)).toBeGreaterThan(2);

  link.set('open');
  await eventually(() => isReady(follower));
  expect((await verdictOf(follower, pod({ team: 'a' }))).status.message).toContain('needs tier');
});

test('while a policy moves between webhooks, each request is mutated exactly once', async () => {
  const match = { any: [{ resources: { kinds: ['ConfigMap'] } }] };
  const appending = (name, spec) => {
    const patchStrategicMerge = { data: { [name]: `{{ request.object.data.${name} }}+` } };
    return clusterPolicy(name, { match, mutate: { patchStrategicMerge } }, spec);
  };
  // This keeps the last webhook in being. One before the moving policy's would be called again by the API server.
  const mutate = { patchStrategicMerge: { kind: 'ConfigMap' } };
  await enforce(cluster, clusterPolicy('idle', { match, mutate }, { failurePolicy: 'Ignore' }));
  await enforce(cluster, appending('a'));
  const object = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'plain' }, data: { a: 'x' } };
  const seen = new Set();
  let isMoving = true;
  const client = async () => {
    while (isMoving) seen.add((await cluster.create(object, { dryRun: 'All' })).data.a);
  };
  const move = async () => {
    const webhookConfiguration = { matchConditions: [{ name: 'always', expression: 'true' }] };
    for (let round = 0; round < 3; round++) {
      for (const spec of [
        { failurePolicy: 'Ignore' },
        { failurePolicy: 'Fail', webhookConfiguration },
        { failurePolicy: 'Fail' },
      ]) {
        await (round === 0 ? enforce(cluster, appending('a', spec)) : cluster.apply(appending('a', spec)));
      }
    }
    await enforce(cluster, appending('a'));
  };
  await Promise.all([client(), move().finally(() => (isMoving = false))]);
  expect([...seen]).toEqual(['x+']);
  await cluster.request('DELETE', '/apis/kyverno.io/v1/clusterpolicies');
});

test('the policies of many namespaces share a webhook, and each holds only in its own', async () => {
  const policyIn = (namespace) => ({
    ...validatingPolicy('own', `object.metadata.name != '${namespace}'`),
    kind: 'NamespacedValidatingPolicy',
    metadata: { name: 'own', namespace },
  });
  const namespaces = Array.from({ length: 52 }, (_, at) => `team-${at}`);
  for (const name of namespaces) await cluster.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } });
  for (const name of namespaces.slice(1)) await cluster.create(policyIn(name));
  await enforce(cluster, policyIn('team-0'));
  expect((await cluster.get(configuration('thyra-resource-validating-webhook-cfg'))).webhooks).toHaveLength(1);
  const map = (namespace, name) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { namespace, name } });
  expect(await attempt(cluster, map('team-0', 'team-0'))).toContain('own says no');
  expect(await attempt(cluster, map('team-0', 'team-1'))).toBe('admitted');
});

test('a namespaced policy on a cluster-wide kind is refused', async () => {
  const match = { any: [{ resources: { kinds: ['ClusterRole'] } }] };
  const metadata = { name: 'wide', namespace: 'default' };
  const classic = { ...clusterPolicy('wide', { match, validate: { deny: {} } }), kind: 'Policy', metadata };
  expect(await attempt(cluster, classic)).toMatch(/denied the request.*cluster/i);
});

test('in an outage of the API server every replica stays ready, and goes on judging', async () => {
  await enforce(cluster, requireLabel('team'));
  await cluster.stopApiServer();
  const seen = new Set();
  await eventually(async () => {
    for (const replica of [leader, follower]) seen.add(await isReady(replica));
    return (await contactAge(follower)) > 5;
  });
  expect([...seen]).toEqual([true]);
  expect((await verdictOf(follower, pod())).allowed).toBe(false);
});
