// CEL has no wildcards, so a policy matches one from the request by rewriting it into a regular expression:
//
//   text.matches(r'(?s)^\Q' + glob.replace(r'\E', r'\E\\E\Q').replace('*', r'\E.*\Q').replace('?', r'\E.\Q') + r'\E$')
//
// Every step is needed for that to mean the same as the wildcard, so a variant of it stays an unknown function.
import { partsOf } from '../logic/text.ts';
import type { Shape } from '../logic/types.ts';
import { literalOf } from '../logic/value.ts';

/** The text before `mark` was replaced by `by` throughout, if that is how it was made. */
function beforeReplacing(text: Shape | undefined, mark: string, by: string): Shape | undefined {
  const replaced = text?.kind === 'term' ? text.term.hints.replaced : undefined;
  return replaced?.mark === mark && replaced.by === by ? replaced.text : undefined;
}

/** Gives the wildcard pattern that a regular expression was built from. */
export function wildcardIn(regex: Shape): Shape | undefined {
  const [head, body, tail, ...rest] = partsOf(regex);
  if (literalOf(head) !== '(?s)^\\Q' || literalOf(tail) !== '\\E$' || rest.length > 0) return undefined;
  const quoted = beforeReplacing(beforeReplacing(body, '?', '\\E.\\Q'), '*', '\\E.*\\Q');
  return beforeReplacing(quoted, '\\E', '\\E\\\\E\\Q');
}
