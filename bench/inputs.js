// What the benchmarks run on: the Pod Security policies of Kyverno's library, and Pods from the workload generator.
import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { load, loadAll } from 'js-yaml';

const SHARED = process.env.THYRA_SHARED ?? '../shared';

/** `pod-security` holds the classic policies and `pod-security-vpol` their CEL forms. All are set to deny. */
export function podSecurityPolicies(folder) {
  return ['baseline', 'restricted'].flatMap((level) => {
    const parent = join(SHARED, 'corpus/library', folder, level);
    const files = readdirSync(parent).map((name) => join(parent, name, `${name}.yaml`));
    return files.filter(existsSync).map((file) => {
      const policy = load(readFileSync(file, 'utf8'));
      const action =
        policy.kind === 'ClusterPolicy' ? { validationFailureAction: 'Enforce' } : { validationActions: ['Deny'] };
      return { ...policy, spec: { ...policy.spec, ...action } };
    });
  });
}

/** About a third of them break a rule. */
export function workloadPods(count) {
  const text = execFileSync(join(SHARED, 'tools/make-workload'), [String(count * 3)], { maxBuffer: 2 ** 28 });
  const pods = loadAll(text.toString()).filter(({ kind }) => kind === 'Pod');
  return pods.slice(0, count);
}

export function creationOf(pod) {
  return {
    uid: pod.metadata.name,
    kind: { group: '', version: 'v1', kind: 'Pod' },
    resource: { group: '', version: 'v1', resource: 'pods' },
    operation: 'CREATE',
    name: pod.metadata.name,
    namespace: pod.metadata.namespace,
    userInfo: { username: 'bench' },
    object: pod,
    oldObject: null,
    dryRun: false,
  };
}

export const median = (numbers) => numbers.toSorted((a, b) => a - b)[numbers.length >> 1];
