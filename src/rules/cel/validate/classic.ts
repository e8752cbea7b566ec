import type { CelValidation, NamedExpression } from '../../../policy/types.ts';
import type { Outcome } from '../../../runtime/outcome.ts';
import type { Scope } from '../../../runtime/rule.ts';
import type { SourceLocation } from '../../../runtime/source-location.ts';
import { kubernetesExpressions } from '../bindings.ts';
import { compileConditions } from '../conditions.ts';
import { compileParams } from '../params.ts';
import { compileKubernetesValidations } from './kubernetes-validations.ts';

interface RuleParts {
  readonly ruleName: string;
  /** The rule's `validate.message`. */
  readonly message?: string | undefined;
  /** The rule's `celPreconditions`, which may read `params` and `variables`. */
  readonly preconditions?: {
    readonly conditions: readonly NamedExpression[] | undefined;
    readonly location: SourceLocation;
  };
}

/** Compiles `validate.cel`. An error in an expression makes the rule fail, with the error as its message. */
export function compileCelValidation(
  cel: CelValidation,
  location: SourceLocation,
  { ruleName, message, preconditions }: RuleParts,
): (scope: Scope) => Outcome {
  if (cel.paramKind && !cel.paramRef) location.at('paramKind').error('cel.paramRef is required', { onKey: true });
  if (cel.paramRef && !cel.paramKind) location.at('paramRef').error('cel.paramKind is required', { onKey: true });
  const params = compileParams(cel.paramKind, cel.paramRef, location);
  const validate = compileKubernetesValidations(
    kubernetesExpressions(cel, location),
    {
      conditions: { list: preconditions?.conditions, location: preconditions?.location ?? location },
      validations: { list: cel.expressions, location: location.at('expressions') },
      annotations: { list: cel.auditAnnotations, location: location.at('auditAnnotations') },
    },
    {
      pass: { status: 'pass', message: `Validation rule '${ruleName}' passed.` },
      skip: { status: 'skip', message: 'cel preconditions not met' },
      faultStatus: 'fail',
      message,
    },
  );
  return (scope) => validate(scope, params);
}

/** A webhook's `matchConditions`. A fault is thrown, unless another condition is false. */
export function compileCelConditions(
  conditions: readonly NamedExpression[],
  location: SourceLocation,
): (scope: Scope) => boolean {
  const expressions = kubernetesExpressions({}, location);
  const hold = compileConditions(expressions, conditions, location);
  return (scope) => hold(expressions.start(scope));
}
