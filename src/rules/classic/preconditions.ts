import type { Conditions, ContextEntry } from '../../policy/types.ts';
import { compileConditions, joinMessages } from './conditions/conditions.ts';
import type { Outcome } from '../../runtime/outcome.ts';
import type { SourceLocation } from '../../runtime/source-location.ts';
import type { Context } from './variables/context.ts';
import { compileEntries } from './variables/entries.ts';
import type { Render } from './variables/text.ts';

/** The context entries and preconditions of a rule, a loop or a target. */
export interface Preconditions {
  readonly enter: Render<Context>;
  /** Takes the context that `enter` made, and gives a skip unless the preconditions hold. */
  readonly check: Render<Outcome | undefined>;
}

const NOT_MET: Outcome = { status: 'skip', message: 'preconditions not met' };
const NONE: Preconditions = { enter: (context) => context, check: () => undefined };

export function compilePreconditions(
  spec: { context?: ContextEntry[]; preconditions?: Conditions },
  location: SourceLocation,
): Preconditions {
  if (!spec.context && !spec.preconditions) return NONE;
  const hold = compileConditions(spec.preconditions, location.at('preconditions'), 'precondition');
  return {
    enter: compileEntries(spec.context, location.at('context')),
    check: (context) => {
      const { held, messages } = hold(context);
      if (held) return undefined;
      const detail = messages.length > 0 && joinMessages(messages, context);
      return detail ? { status: 'skip', message: `${NOT_MET.message}; ${detail}` } : NOT_MET;
    },
  };
}
