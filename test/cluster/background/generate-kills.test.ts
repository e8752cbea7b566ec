import { expect, test } from 'vitest';
import { eventually } from '../eventually.js';
import { enforce, killLeader, startThyra } from '../thyra.js';
import { clusterPolicy, core, inParallel, matching, pendingRecords, startCluster } from './fixtures.js';

const NAMESPACES = 500;
const KILLS_AT = [60, 140, 220, 380, 460];
const RESTART_AT = 300;
const PAUSE_AT = 420;

// The rule names its requester, which only the pending record knows: no later pass could make up for a lost one.
const policy = clusterPolicy(
  'owners',
  {
    match: matching('Namespace', { tenant: 'yes' }),
    generate: {
      synchronize: true,
      apiVersion: 'v1',
      kind: 'ConfigMap',
      name: 'owner',
      namespace: '{{ request.object.metadata.name }}',
      data: { data: { namespace: '{{ request.object.metadata.name }}', by: '{{ request.userInfo.username }}' } },
    },
  },
  { background: false },
);

test('no generate work is lost to five kills of the leader, a pause of etcd and a restart of the API server', async ({
  onTestFinished,
}) => {
  const cluster = await startCluster();
  onTestFinished(() => cluster.stop());
  const thyra = await startThyra(cluster, { replicas: 2, flags: ['--lease-seconds=9'] });
  onTestFinished(() => thyra.stop('SIGKILL'));
  await enforce(cluster, policy);

  const faults = new Map([
    ...KILLS_AT.map((at) => [at, async () => (await killLeader(thyra)).start()]),
    [RESTART_AT, cluster.restartApiServer],
    // Longer than a term, so that the leader has to give up.
    [PAUSE_AT, () => cluster.pauseEtcd(7000)],
  ]);

  // Creation goes on through each fault, and waits only before the next, so that every one strikes amid work.
  let fault = Promise.resolve();
  let gate = fault;
  await inParallel(NAMESPACES, 8, async (at) => {
    if (faults.has(at)) {
      gate = fault;
      fault = fault.then(faults.get(at));
    }
    await gate;
    const namespace = core('Namespace', '', `tenant-${at}`, {}, { labels: { tenant: 'yes' } });
    await eventually(() => cluster.create(namespace).catch((error) => expect(error.status).toBe(409)), {
      timeout: 120_000,
    });
  });
  await fault;

  const wanted = Array.from(
    { length: NAMESPACES },
    (_, at) => `tenant-${at}/owner tenant-${at} kubernetes-admin`,
  ).sort();
  await eventually(
    async () => {
      const made = await cluster.list('v1', 'ConfigMap', { labelSelector: 'generate.kyverno.io/policy-name=owners' });
      expect(made.length, thyra.replicas.map((replica) => replica.log().slice(-3000)).join('\n')).toBe(NAMESPACES);
      expect(
        made.map(({ metadata, data }) => `${metadata.namespace}/${metadata.name} ${data.namespace} ${data.by}`).sort(),
      ).toEqual(wanted);
      expect(await pendingRecords(cluster)).toEqual([]);
    },
    { timeout: 150_000 },
  );
}, 600_000);
