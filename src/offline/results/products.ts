import type { Result } from '../../engine/evaluation.ts';
import type { Resource } from '../../kube/resource.ts';
import { withoutControllerLabels } from '../../rules/classic/generate/labels.ts';
import type { Policy } from '../../runtime/rule.ts';
import type { Judgement } from '../judge.ts';

/** The subject as one policy left it. A policy with an error leaves it as it was. */
export function resourceAfter({ subject, results }: Judgement, wanted: Policy, order: readonly Policy[]): Resource {
  const earlier = order.slice(0, order.indexOf(wanted) + 1);
  const hasFailed = (policy: Policy): boolean =>
    results.some(
      (result) => result.policy === policy && result.rule.phase === 'mutate' && result.outcome.status === 'error',
    );
  const last = results.findLast(
    ({ policy, rule, outcome }) =>
      outcome.patched &&
      (policy === wanted || (rule.phase === 'mutate' && earlier.includes(policy))) &&
      !hasFailed(policy),
  );
  return last?.outcome.patched ?? (subject.payload?.value as Resource | undefined) ?? subject.resource;
}

/** What a rule generates, as Kyverno's command line shows it: for a CEL policy, without the controller's labels. */
export function generatedBy({ policy, outcome }: Result): Resource[] {
  const resources = (outcome.generated ?? []).map(({ resource }) => resource);
  return policy.language === 'classic' ? resources : resources.map(withoutControllerLabels);
}
