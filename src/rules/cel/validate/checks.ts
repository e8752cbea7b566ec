import type { Validation } from '../../../policy/types.ts';
import type { Outcome } from '../../../runtime/outcome.ts';
import type { SourceLocation } from '../../../runtime/source-location.ts';
import type { Evaluate, Expressions } from '../expressions.ts';
import { faultOf } from '../faults.ts';
import type { PolicyActivation } from '../run.ts';

/** How one kind of policy words a validation that did not hold. */
export interface FailureWording {
  failure(validation: Validation, index: number): Outcome;
  /** Evaluates a `messageExpression`. An empty result keeps the message of `failure`. */
  computed(evaluate: Evaluate, run: PolicyActivation): string;
  fault(message: string, index: number): Outcome;
  /** Whether a policy loads with a `messageExpression` that does not compile. */
  readonly toleratesBadMessage?: boolean;
}

/** Gives the outcome of the first validation that does not hold, if there is one. `location` is that of the list. */
export function compileChecks(
  expressions: Expressions,
  validations: readonly Validation[] | undefined,
  location: SourceLocation,
  wording: FailureWording,
): (run: PolicyActivation) => Outcome | undefined {
  const checks = (validations ?? []).map((validation, index) => ({
    index,
    holds: expressions.compileTest(validation.expression, location.at(index, 'expression'), 'condition'),
    failure: wording.failure(validation, index),
    message: validation.messageExpression
      ? expressions.compileText(validation.messageExpression, location.at(index, 'messageExpression'), {
          expect: ['string'],
          optional: wording.toleratesBadMessage,
        })
      : undefined,
  }));
  return (run) => {
    let firstError: Outcome | undefined;
    for (const { index, holds, failure, message } of checks) {
      try {
        if (holds(run)) continue;
      } catch (error) {
        firstError ??= wording.fault(faultOf(error), index);
        // An error that will be ignored must not hide a later validation that fails.
        if (firstError.status === 'error' && run.host.scope.policy.failurePolicy === 'Ignore') continue;
        break;
      }
      const computed = message && wording.computed(message, run);
      return computed ? { ...failure, message: computed } : failure;
    }
    return firstError;
  };
}
