import type { AuditAnnotation, NamedExpression, Validation } from '../../../policy/types.ts';
import type { Outcome } from '../../../runtime/outcome.ts';
import type { Scope } from '../../../runtime/rule.ts';
import type { SourceLocation } from '../../../runtime/source-location.ts';
import { EvaluationError } from '../../../values/errors.ts';
import { compileAnnotations } from '../annotations.ts';
import { compileConditions } from '../conditions.ts';
import type { Evaluate, Expressions } from '../expressions.ts';
import { faultOf } from '../faults.ts';
import type { Params } from '../params.ts';
import type { PolicyActivation } from '../run.ts';
import { compileChecks } from './checks.ts';

/** The API server falls back to the fixed message past this. */
const MAX_MESSAGE_LENGTH = 5 * 1024;

export interface Placed<T> {
  readonly list: readonly T[] | undefined;
  readonly location: SourceLocation;
}

interface Parts {
  readonly conditions: Placed<NamedExpression>;
  readonly validations: Placed<Validation>;
  readonly annotations: Placed<AuditAnnotation>;
}

interface Style {
  readonly pass: Outcome;
  readonly skip: Outcome;
  readonly faultStatus: 'fail' | 'error';
  /** A validation that has no message of its own gets this one. */
  readonly message?: string | undefined;
}

/** Validates as the API server does, once for each parameter. The first that does not pass decides. */
export function compileKubernetesValidations(
  expressions: Expressions,
  { conditions, validations, annotations }: Parts,
  style: Style,
): (scope: Scope, params: Params) => Outcome {
  const fault = (message: string): Outcome => ({ status: style.faultStatus, message, isFault: true });
  const applies = compileConditions(expressions, conditions.list, conditions.location);
  const annotate = compileAnnotations(expressions, annotations.list, annotations.location);
  const check = compileChecks(expressions, validations.list, validations.location, {
    failure: ({ message, expression, reason }) => ({
      status: 'fail',
      message: (message || style.message)?.trim() || `failed expression: ${expression.trim()}`,
      reason,
    }),
    computed: computedMessage,
    fault,
    toleratesBadMessage: style.faultStatus === 'fail',
  });
  const judge = (run: PolicyActivation): Outcome => {
    let violation: Outcome | undefined;
    try {
      if (!applies(run)) return style.skip;
      violation = check(run);
      return annotate(violation ?? style.pass, run);
    } catch (error) {
      const message = faultOf(error);
      return violation ?? fault(message);
    }
  };
  return (scope, params) => {
    let values: ReturnType<Params>;
    try {
      values = params(scope);
    } catch (error) {
      return { status: 'error', message: `error in parameterized resource: ${faultOf(error)}` };
    }
    let worst: Outcome | undefined;
    for (const value of values) {
      const run = expressions.start(scope);
      run.host.params = value;
      const outcome = judge(run);
      if (outcome.status === 'fail') return outcome;
      if (!worst || worst.status === 'skip' || (worst.status === 'pass' && outcome.status === 'error')) worst = outcome;
    }
    return worst ?? style.pass;
  };
}

function computedMessage(evaluate: Evaluate, run: PolicyActivation): string {
  try {
    const value = evaluate(run);
    const message = typeof value === 'string' ? value.trim() : '';
    return message.length > MAX_MESSAGE_LENGTH || message.includes('\n') ? '' : message;
  } catch (error) {
    if (error instanceof EvaluationError) return '';
    throw error;
  }
}
