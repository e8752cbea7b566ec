// The `validate` rule of the classic language. It checks a resource by a pattern, by deny conditions, item by item in a
// `foreach`, by CEL, or by the Pod Security Standards.
import { OPERATIONS } from '../../../kube/admission.ts';
import type { ClassicRule, Validate } from '../../../policy/types.ts';
import type { SourceLocation } from '../../../runtime/source-location.ts';
import { compileMessage } from '../variables/text.ts';
import { compileCelValidation } from '../../cel/validate/classic.ts';
import { compileActions } from '../action.ts';
import { checkExactlyOne } from '../checks.ts';
import { exceptedControls } from '../exception.ts';
import type { RuleBody, RuleType } from '../rule-type.ts';
import { compilePodSecurity } from '../pod-security/compile.ts';
import { compileCheck } from './foreach.ts';
import { patternShortcut } from './pattern.ts';

/** Every form of `validate` but `manifests`, which belongs with image verification. */
export const validateRule: RuleType = (rule, policy, location) => {
  const { validate } = rule;
  if (!validate) return [];
  const at = location.at('validate');
  if (validate.assert !== undefined) {
    at.at('assert').error('validate.assert was removed in Kyverno 1.19', { onKey: true, fix: 'use a pattern or CEL' });
  } else {
    checkExactlyOne(validate, ['pattern', 'anyPattern', 'deny', 'foreach', 'cel', 'podSecurity', 'manifests'], at);
  }
  if (validate.manifests) return [];
  return [
    {
      phase: 'validate',
      operations: OPERATIONS,
      ...compileActions(validate, policy),
      // A CEL expression has `oldObject` to judge by, and Kyverno excuses nothing for it.
      allowExistingViolations: !validate.cel && (validate.allowExistingViolations ?? true),
      run: compileRun(rule, validate, location),
      shortcut: (validate.pattern ?? validate.anyPattern) ? () => patternShortcut(validate, rule.name) : undefined,
    },
  ];
};

function compileRun(rule: ClassicRule, validate: Validate, location: SourceLocation): RuleBody['run'] {
  const at = location.at('validate');
  if (validate.podSecurity) {
    const check = compilePodSecurity(validate.podSecurity, at.at('podSecurity'));
    return ({ scope }) => check(scope, exceptedControls(scope));
  }
  if (validate.cel) {
    const check = compileCelValidation(validate.cel, at.at('cel'), {
      ruleName: rule.name,
      message: validate.message,
      preconditions: { conditions: rule.celPreconditions, location: location.at('celPreconditions') },
    });
    return ({ scope }) => check(scope);
  }
  const message = validate.message ? compileMessage(validate.message, at.at('message')) : undefined;
  const check = compileCheck(validate, at, { ruleName: rule.name, message }, 0);
  return (context) => check(context, undefined);
}
