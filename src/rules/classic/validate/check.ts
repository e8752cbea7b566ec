import type { Outcome } from '../../../runtime/outcome.ts';
import type { Context } from '../variables/context.ts';
import type { Render } from '../variables/text.ts';
import type { JsonObject } from '../../../values/json.ts';

/** Within a loop, `element` is what patterns apply to in place of the resource. */
export type ValidateCheck = (context: Context, element: JsonObject | undefined) => Outcome | undefined;

/** What a rule's messages are made of. */
export interface Wording {
  readonly ruleName: string;
  readonly message: Render<string> | undefined;
}

export function passed(ruleName: string): Outcome {
  return { status: 'pass', message: `validation rule '${ruleName}' passed.` };
}
