// The server with unrelated policies, with two workers and in cluster mode, each beside its plain rate in the same run:
//   node bench/serve.js [ROUNDS] [SECONDS]
// The reviews are not dry runs, so in cluster mode they feed reports and events.
import { reportsOf, startCluster } from '../test/cluster/background/fixtures.js';
import { eventually } from '../test/cluster/eventually.js';
import { ensurePrograms } from '../test/cluster/programs.js';
import { enforce, startThyra } from '../test/cluster/thyra.js';
import { median, podSecurityPolicies, workloadPods } from './inputs.js';
import { post, reviewText, saturate, startStandalone, storePods } from './servers.js';

const [rounds = 15, seconds = 1] = process.argv.slice(2).map(Number);

/** A third each: about other kinds, about Pods in other namespaces, and living in other namespaces. */
function unrelatedPolicy(_, at) {
  const [resources, namespace] = [
    [{ kinds: [`Widget${at}`] }],
    [{ kinds: ['Pod'], namespaces: [`other-${at}`] }],
    [{ kinds: ['Pod'] }, `other-${at}`],
  ][at % 3];
  const validate = { failureAction: 'Enforce', pattern: { metadata: { labels: { owner: '?*' } } } };
  return {
    apiVersion: 'kyverno.io/v1',
    kind: namespace ? 'Policy' : 'ClusterPolicy',
    metadata: { name: `unrelated-${at}`, namespace },
    spec: { rules: [{ name: 'owner', match: { any: [{ resources }] }, validate }] },
  };
}

async function denials(url, pods) {
  let count = 0;
  for (const pod of pods) count += JSON.parse((await post(url, reviewText(pod))).text).response.allowed ? 0 : 1;
  return count;
}

const policies = podSecurityPolicies();
ensurePrograms(['etcd', 'kube-apiserver']);
const cluster = await startCluster();
const pods = await storePods(cluster, workloadPods(300));
const inCluster = await startThyra(cluster);
await Promise.all(policies.map((policy) => enforce(cluster, policy)));
await eventually(async () => (await reportsOf(cluster)).length >= pods.length);
const servers = {
  standalone: await startStandalone(policies),
  '1,000 more policies': await startStandalone([...policies, ...Array.from({ length: 1000 }, unrelatedPolicy)]),
  'two workers': await startStandalone(policies, '--workers', '2'),
  'cluster mode': { url: `${inCluster.url}/validate/fail`, stop: inCluster.stop },
};
try {
  const rates = new Map(Object.keys(servers).map((name) => [name, []]));
  // The first round is for the compiler.
  for (let round = 0; round <= rounds; round++) {
    for (const [name, { url }] of Object.entries(servers)) {
      const { rate, failed } = await saturate(url, pods, seconds);
      if (failed > 0) throw new Error(`${name}: ${failed} reviews got no verdict`);
      if (round > 0) rates.get(name).push(rate);
    }
  }
  for (const [name, measured] of rates) {
    const ratio = median(measured.map((rate, round) => rate / rates.get('standalone')[round]));
    const denied = await denials(servers[name].url, pods);
    console.log(
      `${name.padEnd(20)} ${median(measured).toFixed(0).padStart(6)} reviews/s   ${ratio.toFixed(2)}x   denied ${denied} of ${pods.length}`,
    );
  }
} finally {
  await Promise.all([...Object.values(servers).map(({ stop }) => stop()), cluster.stop()]);
}
