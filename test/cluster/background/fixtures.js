import { startControlPlane } from '../control-plane.js';
import { installCrds } from '../thyra.js';

export const core = (kind, namespace, name, rest = {}, metadata = {}) => ({
  apiVersion: 'v1',
  kind,
  metadata: { name, ...(namespace && { namespace }), ...metadata },
  ...rest,
});

export const clusterPolicy = (name, rule, spec = {}) => ({
  apiVersion: 'kyverno.io/v1',
  kind: 'ClusterPolicy',
  metadata: { name },
  spec: { ...spec, rules: [{ name: 'rule', ...rule }] },
});

export const matching = (kind, labels) => ({
  any: [{ resources: { kinds: [kind], ...(labels && { selector: { matchLabels: labels } }) } }],
});

export async function startCluster(options) {
  const cluster = await startControlPlane(options);
  await installCrds(cluster);
  return cluster;
}

export const pendingRecords = (cluster) => cluster.list('kyverno.io/v2', 'UpdateRequest');

export const reportsOf = (cluster) => cluster.list('wgpolicyk8s.io/v1alpha2', 'PolicyReport');

/** The sum, over replicas and labels, of the series that start with `prefix`. */
export async function metric(replicas, prefix) {
  const pages = await Promise.all(replicas.map((replica) => replica.get('/metrics')));
  const lines = pages.flatMap(({ text }) => text.split('\n')).filter((line) => line.startsWith(prefix));
  return lines.reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
}

/** Runs `step` for 0 up to `count`, `width` at a time. */
export async function inParallel(count, width, step) {
  let next = 0;
  const work = async () => {
    while (next < count) await step(next++);
  };
  await Promise.all(Array.from({ length: width }, work));
}
