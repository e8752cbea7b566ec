import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { issue } from '../../../src/controllers/certificates/issue.ts';
import { clusterPolicy, pod, requireLabel } from '../../webhook/fixtures.ts';
import { startControlPlane } from '../control-plane.js';
import { eventually } from '../eventually.js';
import { exchange } from '../http.js';
import { enforce, installCrds, killLeader, startThyra } from '../thyra.js';
import { attempt, configuration, untilAnswer } from './fixtures.ts';

const OPTIONS = { name: 'thyra', namespace: 'thyra' };
const own = (apiVersion, kind, name) => ({ apiVersion, kind, metadata: { namespace: 'thyra', name } });
const GOOD = pod({ team: 'a', tier: 'b', zone: 'c' });
let cluster;
let thyra;

beforeAll(async () => {
  cluster = await startControlPlane();
  await installCrds(cluster);
  thyra = await startThyra(cluster, {
    ...OPTIONS,
    replicas: 3,
    flags: ['--lease-seconds', '4', '--shutdown-delay', '1s'],
  });
  await enforce(cluster, requireLabel('team'));
});
afterAll(() => Promise.all([thyra?.stop(), cluster?.stop()]));

/** Keeps requests going for as long as `disturb` takes, and expects the right verdict on every one. */
async function underLoad(disturb) {
  let running = true;
  const answers = new Set();
  const clients = [GOOD, pod(), GOOD].map(async (object) => {
    while (running) {
      const answer = await attempt(cluster, object);
      answers.add(`${object === GOOD ? 'good' : 'bad'}: ${answer.includes('needs team') ? 'denied' : answer}`);
    }
  });
  await disturb().finally(() => (running = false));
  await Promise.all(clients);
  expect([...answers].sort()).toEqual(['bad: denied', 'good: admitted']);
}

/** What an API server does on a new connection, which under load it seldom needs. */
async function shakeHands() {
  const { webhooks } = await cluster.get(configuration('thyra-resource-validating-webhook-cfg'));
  const ca = atob(webhooks[0].clientConfig.caBundle);
  // An API server's view of the bundle trails what is stored.
  await sleep(100);
  await Promise.all(thyra.replicas.map(({ url }) => exchange(`${url}/livez`, { ca, agent: false })));
}

test('no request fails while the authority and certificate are replaced', () =>
  underLoad(async () => {
    const marks = thyra.replicas.map((replica) => replica.logMark());
    const hasSwitched = (replica, at) => replica.log(marks[at]).includes('serving a new certificate');
    const rotation = cluster
      .delete(own('v1', 'Secret', 'thyra-svc.thyra.svc.thyra-tls-ca'))
      .then(() => eventually(() => thyra.replicas.every(hasSwitched)));
    let isRotating = true;
    const handshakes = async () => {
      while (isRotating) await shakeHands();
    };
    await Promise.all([rotation.finally(() => (isRotating = false)), handshakes()]);
    await shakeHands();
  }));

test('no request fails in a rolling restart', () =>
  underLoad(async () => {
    for (const replica of thyra.replicas.toReversed()) {
      replica.wasReady = false;
      expect((await replica.kill('SIGTERM')).code).toBe(0);
      await replica.start();
    }
  }));

test('when the leader is killed, another replica registers new policies', async () => {
  const leader = await killLeader(thyra);
  await eventually(() => enforce(cluster, requireLabel('tier', { failurePolicy: 'Ignore' })));
  expect(await attempt(cluster, pod({ team: 'a' }))).toContain('needs tier');
  await leader.start();
});

test('a restarted API server loses no policy change', async () => {
  // The replicas are frozen, so they miss both the restart and the changes as they happen.
  for (const replica of thyra.replicas) process.kill(replica.pid(), 'SIGSTOP');
  try {
    await cluster.delete(configuration('thyra-policy-validating-webhook-cfg'));
    await cluster.delete(requireLabel('tier'));
    await cluster.restartApiServer();
    await eventually(() => cluster.apply(requireLabel('zone')));
  } finally {
    for (const replica of thyra.replicas) process.kill(replica.pid(), 'SIGCONT');
  }
  await untilAnswer(cluster, pod({ team: 'a', tier: 'b' }), 'needs zone');
  await untilAnswer(cluster, pod({ team: 'a', zone: 'c' }), 'admitted');
});

test('with every replica down, kube-system, its own namespace and Leases are open, and the rest is closed', async () => {
  const match = { any: [{ resources: { kinds: ['*'], operations: ['CREATE'] } }] };
  const everything = clusterPolicy(
    'everything',
    { match, validate: { pattern: { kind: '?*' } } },
    { background: false },
  );
  await eventually(() => enforce(cluster, everything));
  await thyra.stop('SIGKILL');
  expect(await attempt(cluster, GOOD)).toContain('failed calling webhook');
  for (const namespace of ['kube-system', 'thyra']) expect(await attempt(cluster, pod({}, namespace))).toBe('admitted');
  const lease = {
    apiVersion: 'coordination.k8s.io/v1',
    kind: 'Lease',
    metadata: { namespace: 'default', name: 'any' },
  };
  expect(await attempt(cluster, lease)).toBe('admitted');
});

test('it starts under a policy on everything, serves a supplied Secret, and renews a certificate of its own before that expires', async () => {
  const issuer = await issue({ commonName: 'ca', hosts: [], milliseconds: 3_600_000 });
  const { cert, key } = await issue({ commonName: 'server', hosts: ['127.0.0.1'], milliseconds: 3_600_000, issuer });
  await cluster.apply({
    ...own('v1', 'Secret', 'supplied'),
    stringData: { 'tls.crt': cert, 'tls.key': key, 'ca.crt': issuer.cert },
  });
  thyra = await startThyra(cluster, { ...OPTIONS, flags: ['--tls-secret', 'supplied'] });
  await untilAnswer(cluster, pod(), 'needs team');
  const { webhooks } = await cluster.get(configuration('thyra-resource-validating-webhook-cfg'));
  expect(atob(webhooks[0].clientConfig.caBundle)).toBe(issuer.cert);
  await thyra.stop('SIGTERM');

  await cluster.delete(own('v1', 'Secret', 'thyra-svc.thyra.svc.thyra-tls-pair'));
  thyra = await startThyra(cluster, { ...OPTIONS, flags: ['--certificate-lifetime', '12s'] });
  await eventually(() => thyra.log().includes('serving a new certificate'));
  await untilAnswer(cluster, pod(), 'needs team');
});
