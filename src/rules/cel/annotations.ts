import type { AuditAnnotation } from '../../policy/types.ts';
import type { Outcome } from '../../runtime/outcome.ts';
import type { SourceLocation } from '../../runtime/source-location.ts';
import { EvaluationError } from '../../values/errors.ts';
import { setOwn } from '../../values/json.ts';
import type { Expressions } from './expressions.ts';
import { explained } from './faults.ts';
import type { PolicyActivation } from './run.ts';

/** Kubernetes cuts a longer value short, and so do we. */
const MAX_ANNOTATION_LENGTH = 10 * 1024;

export type Annotate = (outcome: Outcome, run: PolicyActivation) => Outcome;

/** Adds the annotations that have a value to an outcome. Kyverno's kinds show them in reports too. */
export function compileAnnotations(
  expressions: Expressions,
  annotations: readonly AuditAnnotation[] | undefined,
  location: SourceLocation,
): Annotate {
  if (!annotations?.length) return (outcome) => outcome;
  const compiled = annotations.map(({ key, valueExpression }, index) => ({
    key,
    evaluate: expressions.compileText(valueExpression, location.at(index, 'valueExpression'), {
      expect: ['string', 'null_type', 'dyn'],
    }),
  }));
  return (outcome, run) => {
    const auditAnnotations: Record<string, string> = {};
    for (const { key, evaluate } of compiled) {
      const value = explained(`failed to evaluate auditAnnotation '${key}'`, () => evaluate(run));
      if (value !== null && typeof value !== 'string') {
        throw new EvaluationError(`auditAnnotation '${key}' must evaluate to a string or null`);
      }
      if (value) setOwn(auditAnnotations, key, value.slice(0, MAX_ANNOTATION_LENGTH));
    }
    if (run.host.scope.policy.language !== 'cel') return { ...outcome, auditAnnotations };
    return { ...outcome, auditAnnotations, properties: { ...outcome.properties, ...auditAnnotations } };
  };
}
