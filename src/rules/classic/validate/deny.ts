import type { Conditions } from '../../../policy/types.ts';
import { compileConditions, joinMessages } from '../conditions/conditions.ts';
import type { Site } from '../../../runtime/site.ts';
import { explained } from '../variables/entries.ts';
import { passed, type Check, type Wording } from './check.ts';

export function compileDeny(conditions: Conditions | undefined, site: Site, wording: Wording): Check {
  const hold = compileConditions(conditions, site.at('conditions'));
  const pass = passed(wording);
  return (context) => {
    const { held, messages } = explained('failed to check deny conditions', () => hold(context));
    if (!held) return pass;
    const message = joinMessages([wording.message, ...messages], context);
    return { status: 'fail', message: message || `validation error: rule ${wording.ruleName} failed` };
  };
}
