import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { pod, requireLabel } from '../../webhook/fixtures.ts';
import { startCluster } from '../background/fixtures.js';
import { eventually } from '../eventually.js';
import { enforce, findLeader, startThyra } from '../thyra.js';
import { untilAnswer } from './fixtures.ts';

let cluster;
let thyra;

beforeAll(async () => {
  cluster = await startCluster();
  thyra = await startThyra(cluster, { replicas: 3, flags: ['--lease-seconds', '4'] });
  await enforce(cluster, requireLabel('team'));
  await untilAnswer(cluster, pod(), 'needs team');
});
afterAll(() => Promise.all([thyra?.stop(), cluster?.stop()]));

// The API server keeps its connections, so unless it is sent to the leader it may never notice the kill.
async function killServingLeader() {
  const leader = await findLeader(thyra);
  thyra.service.pin(leader);
  await untilAnswer(cluster, pod(), 'needs team');
  await leader.kill('SIGKILL');
  await leader.start();
  thyra.service.pin(undefined);
}

test.each([
  ['the leader is killed', killServingLeader],
  // Longer than the lease, so that the leader has to give up.
  ['etcd is paused', () => cluster.pauseEtcd(6000)],
  ['the API server restarts', () => cluster.restartApiServer()],
])('no violating Pod is stored while %s', async (_, disturb) => {
  let running = true;
  let denials = 0;
  const clients = [1, 2].map(async () => {
    while (running) {
      const violating = { ...pod(), metadata: { namespace: 'default', generateName: 'violating-' } };
      await cluster.create(violating).catch(({ message }) => (denials += Number(message.includes('needs team'))));
      await sleep(10);
    }
  });
  try {
    await disturb();
    await untilAnswer(cluster, pod({ team: 'a' }), 'admitted');
    const before = denials;
    await eventually(() => denials > before);
  } finally {
    running = false;
    await Promise.all(clients);
  }
  expect(await cluster.list('v1', 'Pod')).toEqual([]);
});
