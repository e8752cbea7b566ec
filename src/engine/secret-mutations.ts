// The API server sends one write to several webhooks, and none is told what the others read. So an evaluation that
// leaves out a mutate rule goes by that rule's text: if it can read Secret data, it may have put some into the object.
import type { GroupVersionKind } from '../kube/resource.ts';
import { canCopySecret } from '../runtime/disclosure.ts';
import { Suspension } from '../runtime/lookups.ts';
import type { Request } from '../runtime/request.ts';
import { meter, metered } from '../values/meter.ts';
import type { PolicyRule } from './evaluation.ts';
import { stopIfCostly } from './pacer.ts';
import type { Plan, PlanStep } from './policy-set.ts';
import type { RequestScope } from './request-scope.ts';

const NONE: readonly PolicyRule[] = [];
const bySteps = new WeakMap<readonly PlanStep[], readonly PolicyRule[]>();

/** The plan's mutate rules that can read Secret data and that this request does not run. */
export function secretMutationsOutside(
  plan: Plan,
  { phases, only }: Request,
  kind: GroupVersionKind,
): readonly PolicyRule[] {
  const steps = plan.get('mutate');
  if (!steps) return NONE;
  // A plan is for one kind, so the answer holds for every request that has these steps.
  let readers = bySteps.get(steps);
  if (!readers) {
    const all = steps.flatMap(({ policy, rules }) => rules.map(({ rule }) => ({ policy, rule })));
    bySteps.set(steps, (readers = all.filter(({ rule }) => canCopySecret(rule.reads, { kind }))));
  }
  if (readers.length === 0 || (phases && !phases.includes('mutate'))) return readers;
  return readers.filter(({ policy, rule }) => only && !only(policy, rule.name));
}

/** Whether one of those rules matches the request, or it is too costly to tell. It may throw a Suspension. */
export function followsSecretMutation(plan: Plan, scope: RequestScope): boolean {
  const rules = secretMutationsOutside(plan, scope.request, scope.kind);
  if (rules.length === 0) return false;
  const matches = ({ policy, rule }: PolicyRule): boolean => {
    meter(50);
    scope.enter(policy, rule);
    return rule.matches(scope);
  };
  try {
    // Nothing pauses between these rules, so they share one allowance.
    return metered(stopIfCostly(), () => rules.some(matches));
  } catch (error) {
    if (error instanceof Suspension) throw error;
    return true;
  }
}
