import type { Conditions } from '../../../policy/types.ts';
import { compileConditions, joinMessages } from '../conditions/conditions.ts';
import type { SourceLocation } from '../../../runtime/source-location.ts';
import { explained } from '../variables/entries.ts';
import { passed, type ValidateCheck, type Wording } from './check.ts';

export function compileDeny(
  conditions: Conditions | undefined,
  location: SourceLocation,
  wording: Wording,
): ValidateCheck {
  const hold = compileConditions(conditions, location.at('conditions'));
  const pass = passed(wording.ruleName);
  return (context) => {
    const { held, messages } = explained('failed to check deny conditions', () => hold(context));
    if (!held) return pass;
    const message = joinMessages([wording.message, ...messages], context);
    return { status: 'fail', message: message || `validation error: rule ${wording.ruleName} failed` };
  };
}
