// Formulas, terms and calls are numbered in tables that last for one type of request.
import { callKeys, resetCalls } from './calls.ts';
import { gateKeys, resetFormulas } from './formula.ts';
import { allTerms, resetTerms } from './term.ts';
import type { Formula, Term } from './types.ts';

/** The work is given up once `isPastDeadline` holds. */
export function resetLogic(isPastDeadline?: () => boolean): void {
  resetFormulas(isPastDeadline);
  resetTerms();
  resetCalls();
}

/**
 * Writes out a goal with all that it rests on. Two goals with the same fingerprint are the same problem, as a rule's are
 * for a Deployment and a DaemonSet, so one proof serves both.
 */
export function fingerprint(goal: Formula, facts: (term: Term) => Formula): string {
  const terms = allTerms().map((term) => {
    const { origin } = term;
    const key = origin.kind === 'entry' ? origin.key : origin.kind === 'item' ? origin.index : undefined;
    const step = typeof key === 'object' ? key.term.id : JSON.stringify(key);
    return [origin.kind, term.parent?.id, step, term.types, term.present, facts(term)].join(' ');
  });
  return [goal, ...terms, ...gateKeys(), ...callKeys()].join('\n');
}
