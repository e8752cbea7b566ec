import type { Resource } from '../kube/resource.ts';
import type { Request } from '../runtime/request.ts';
import { diff } from '../values/json/diff.ts';
import { formatYaml } from '../values/yaml.ts';
import type { Result } from './evaluation.ts';

const ANNOTATION = 'policies.kyverno.io/last-applied-patches';
const PAST_TENSE: Readonly<Record<string, string>> = { add: 'added', remove: 'removed', replace: 'replaced' };

/** Adds the annotation that names each rule that changed the resource, with the last thing it did. */
export function recordMutations(
  { admission, payload }: Request,
  patched: Resource | undefined,
  results: readonly Result[],
): Resource | undefined {
  let before = admission.object;
  if (payload || !before || !patched || patched === before) return patched;
  const failed = new Set(results.filter(({ outcome }) => outcome.status === 'error').map(({ policy }) => policy));
  const applied: Record<string, string> = {};
  for (const { policy, rule, outcome } of results) {
    if (rule.phase !== 'mutate' || !outcome.patched || failed.has(policy)) continue;
    const change = diff(before, outcome.patched).at(-1);
    const key = [rule.name, policy.name, 'kyverno.io'].filter(Boolean).join('.');
    if (change) applied[key] = `${PAST_TENSE[change.op]} ${change.path}`;
    before = outcome.patched;
  }
  if (Object.keys(applied).length === 0) return patched;
  const annotations = { ...patched.metadata?.annotations, [ANNOTATION]: formatYaml(applied) };
  return { ...patched, metadata: { ...patched.metadata, annotations } };
}
