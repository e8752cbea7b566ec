// `THYRA_SEEDS=1-50 npm run test:cluster -- background/model` runs more seeds, and `THYRA_SEEDS=7` runs one.
import { afterAll, beforeAll, onTestFailed, test } from 'vitest';
import { startThyra } from '../thyra.js';
import { grant, SERVER, serverKubeconfig, startCluster } from './fixtures.js';
import { faultsOf, Trial } from './model.js';

const SEEDS_AT_ONCE = 10;

const [first, last = first] = (process.env.THYRA_SEEDS ?? '1-2').split('-').map(Number);
const batches = [];
for (let from = first; from <= last; from += SEEDS_AT_ONCE)
  batches.push([from, Math.min(from + SEEDS_AT_ONCE - 1, last)]);

let cluster, thyra, strike;
beforeAll(async () => {
  cluster = await startCluster();
  const kubeconfig = await serverKubeconfig(cluster, ['configmaps']);
  await grant(cluster, SERVER, [{ apiGroups: [''], resources: ['configmaps'], verbs: ['get', 'list', 'watch'] }]);
  thyra = await startThyra(cluster, { kubeconfig, replicas: 2, flags: ['--lease-seconds=8', '--shutdown-delay=0s'] });
  strike = faultsOf(thyra);
});
afterAll(async () => {
  await thyra?.stop('SIGKILL');
  await cluster?.stop();
});

test.each(batches)(
  'at rest the cluster holds what the model predicts, for seeds %i to %i',
  async (from, to) => {
    // A starved leader keeps losing its Lease, which looks like work that is never done.
    onTestFailed(() => console.error(thyra.replicas.map((replica) => replica.log().slice(-4000)).join('\n')));
    const trials = Array.from({ length: to - from + 1 }, (_, at) => new Trial(cluster, strike, from + at));
    for (const stage of ['prepare', 'run', 'check', 'remove']) await Promise.all(trials.map((trial) => trial[stage]()));
  },
  900_000,
);
