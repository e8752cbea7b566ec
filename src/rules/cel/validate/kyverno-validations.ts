import type { ValidatingPolicy } from '../../../policy/types.ts';
import type { Outcome } from '../../../runtime/outcome.ts';
import type { SourceLocation } from '../../../runtime/source-location.ts';
import { compileAnnotations } from '../annotations.ts';
import { compileConditions } from '../conditions.ts';
import type { Expressions } from '../expressions.ts';
import { faultOf } from '../faults.ts';
import type { PolicyActivation } from '../run.ts';
import { compileChecks, type FailureWording } from './checks.ts';

type Spec = Pick<ValidatingPolicy['spec'], 'matchConditions' | 'validations' | 'auditAnnotations'>;

const PASS: Outcome = { status: 'pass', message: 'success' };
const SKIP: Outcome = { status: 'skip', message: 'skip', unmatched: true };
const INDEX = 'cel.validationIndex';

const WORDING: FailureWording = {
  failure: ({ message, reason }, index) => ({
    status: 'fail',
    message: message || `CEL expression validation failed at index ${index}`,
    reason,
    properties: { [INDEX]: String(index) },
  }),
  computed(evaluate, run) {
    try {
      const message = evaluate(run);
      return typeof message === 'string' ? message : 'failed to convert message expression to string';
    } catch (error) {
      return `failed to evaluate message expression: ${faultOf(error)}`;
    }
  },
  fault: (message, index) => ({
    status: 'error',
    message: `error: ${message}`,
    properties: { [INDEX]: String(index) },
  }),
};

/** The conditions, validations and annotations of a ValidatingPolicy. `location` is that of the spec. */
export function compileKyvernoValidations(
  expressions: Expressions,
  spec: Spec,
  location: SourceLocation,
): (run: PolicyActivation) => Outcome {
  const applies = compileConditions(expressions, spec.matchConditions, location.at('matchConditions'));
  const check = compileChecks(expressions, spec.validations, location.at('validations'), WORDING);
  const annotate = compileAnnotations(expressions, spec.auditAnnotations, location.at('auditAnnotations'));
  return (run) => {
    try {
      if (!applies(run)) return SKIP;
    } catch (error) {
      const message = `failed to load context: ${faultOf(error)}`;
      return run.host.scope.policy.failurePolicy === 'Ignore' ? SKIP : { status: 'error', name: 'evaluation', message };
    }
    const outcome = check(run) ?? PASS;
    try {
      return outcome.status === 'error' ? outcome : annotate(outcome, run);
    } catch (error) {
      const message = `error: ${faultOf(error)}`;
      return outcome.status === 'fail' ? outcome : { status: 'error', message };
    }
  };
}
