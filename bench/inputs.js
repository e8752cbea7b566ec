// What the benchmarks run on. The policies and the workload are in inputs/, and need nothing outside the project.
export { mutationPolicies } from './inputs/mutations.js';
export { podSecurityPolicies } from './inputs/pod-security.js';
export { workload, workloadPods } from './inputs/workload.js';

/** The admission request that creates an object. */
export function creationOf(object) {
  const { apiVersion, kind, metadata } = object;
  const [version, group = ''] = apiVersion.split('/').reverse();
  return {
    uid: metadata.name,
    kind: { group, version, kind },
    resource: { group, version, resource: `${kind.toLowerCase()}s` },
    operation: 'CREATE',
    name: metadata.name,
    namespace: metadata.namespace,
    userInfo: { username: 'bench' },
    object,
    oldObject: null,
    dryRun: false,
  };
}

export const median = (numbers) => numbers.toSorted((a, b) => a - b)[numbers.length >> 1];

/** The median of each round's ratio, so that a slow minute of the machine cancels out. */
export const medianRatio = (numbers, peers) => median(numbers.map((number, round) => number / peers[round]));
