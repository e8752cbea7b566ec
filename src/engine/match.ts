// Answers "would this rule match?" without running the rule, so that admission can record work for later.
import type { AdmissionRequest } from '../kube/admission.ts';
import { Suspension } from '../runtime/lookups.ts';
import type { Ports } from '../runtime/ports.ts';
import type { Phase } from '../runtime/request.ts';
import { metered } from '../values/meter.ts';
import type { PolicyRule } from './evaluation.ts';
import { stopIfCostly } from './pacer.ts';
import type { PolicySet } from './policy-set.ts';
import { parentKind, RequestScope } from './request-scope.ts';

/** The rules of a phase that are about this kind, operation and namespace. Nothing is evaluated. */
export function candidateRules(set: PolicySet, phase: Phase, admission: AdmissionRequest, ports: Ports): PolicyRule[] {
  const steps = set.planForResource(admission, parentKind(admission, ports)).get(phase) ?? [];
  return steps.flatMap(({ policy, rules }) => rules.map(({ rule }) => ({ policy, rule })));
}

/**
 * Tries a rule's match block and preconditions. The answer is `maybe` if one gives an error or is costly, and `error`
 * only where the rule's `isTrigger` says so.
 */
export async function wouldMatch(
  { policy, rule }: PolicyRule,
  admission: AdmissionRequest,
  ports: Ports,
): Promise<'yes' | 'no' | 'maybe' | 'error'> {
  const scope = new RequestScope({ admission }, ports);
  for (;;) {
    scope.enter(policy, rule);
    try {
      return metered(stopIfCostly(), () => {
        const isTrigger = rule.matches(scope) && (rule.isTrigger?.(scope) ?? true);
        if (isTrigger !== true) return isTrigger || 'no';
        const outcome = rule.precheck?.(scope);
        return !outcome ? 'yes' : outcome.status === 'skip' ? 'no' : 'maybe';
      });
    } catch (error) {
      if (!(error instanceof Suspension)) return 'maybe';
      await error.settled;
    }
  }
}
