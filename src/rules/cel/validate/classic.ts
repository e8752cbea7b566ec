import type { CelValidation, NamedExpression } from '../../../policy/types.ts';
import type { Outcome } from '../../../runtime/outcome.ts';
import type { Scope } from '../../../runtime/rule.ts';
import type { Site } from '../../../runtime/site.ts';
import { kubernetesExpressions } from '../bindings.ts';
import { compileConditions } from '../conditions.ts';
import { compileParams } from '../params.ts';
import { compileKubernetesValidations } from './kubernetes-validations.ts';

interface RuleParts {
  readonly ruleName: string;
  /** The rule's `validate.message`. */
  readonly message?: string | undefined;
  /** The rule's `celPreconditions`, which may read `params` and `variables`. */
  readonly preconditions?: { readonly conditions: readonly NamedExpression[] | undefined; readonly site: Site };
}

/** Compiles `validate.cel`. An error in an expression makes the rule fail, with the error as its message. */
export function compileCelValidation(
  cel: CelValidation,
  site: Site,
  { ruleName, message, preconditions }: RuleParts,
): (scope: Scope) => Outcome {
  if (cel.paramKind && !cel.paramRef) site.at('paramKind').error('cel.paramRef is required', { onKey: true });
  if (cel.paramRef && !cel.paramKind) site.at('paramRef').error('cel.paramKind is required', { onKey: true });
  const params = compileParams(cel.paramKind, cel.paramRef, site);
  const validate = compileKubernetesValidations(
    kubernetesExpressions(cel, site),
    {
      conditions: { list: preconditions?.conditions, site: preconditions?.site ?? site },
      validations: { list: cel.expressions, site: site.at('expressions') },
      annotations: { list: cel.auditAnnotations, site: site.at('auditAnnotations') },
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
export function compileCelConditions(conditions: readonly NamedExpression[], site: Site): (scope: Scope) => boolean {
  const expressions = kubernetesExpressions({}, site);
  const hold = compileConditions(expressions, conditions, site);
  return (scope) => hold(expressions.start(scope));
}
