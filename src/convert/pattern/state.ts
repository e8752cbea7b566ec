import { and, choose, FALSE, not, or, TRUE } from '../cel/logic.ts';
import type { Cel } from '../cel/tree.ts';

/**
 * The four ways in which part of a pattern can end, of which exactly one holds. Where a condition is not met, that is
 * `decisive` for the map that holds the condition, and `unmet` further out, where a sibling that applies outweighs it.
 */
export interface PatternState {
  readonly pass: Cel;
  readonly fail: Cel;
  readonly decisive: Cel;
  readonly unmet: Cel;
}

export type Ending = keyof PatternState;

const NEVER: PatternState = { pass: FALSE, fail: FALSE, decisive: FALSE, unmet: FALSE };

export const always = (ending: Ending): PatternState => ({ ...NEVER, [ending]: TRUE });
export const passIf = (test: Cel, otherwise: Ending = 'fail'): PatternState => ({
  ...NEVER,
  pass: test,
  [otherwise]: not(test),
});
export const skipped = ({ decisive, unmet }: PatternState): Cel => or(decisive, unmet);

export function branch(test: Cel, yes: PatternState, no: PatternState): PatternState {
  const pick = (ending: Ending): Cel => choose(test, yes[ending], no[ending]);
  return { pass: pick('pass'), fail: pick('fail'), decisive: pick('decisive'), unmet: pick('unmet') };
}

/** Combines states so that the first one that does not pass decides. */
export function inTurn(states: readonly PatternState[]): PatternState {
  return states.reduceRight(
    (rest, first) => ({
      pass: and(first.pass, rest.pass),
      fail: or(first.fail, and(not(skipped(first)), rest.fail)),
      decisive: or(first.decisive, and(first.pass, rest.decisive)),
      unmet: or(first.unmet, and(first.pass, rest.unmet)),
    }),
    always('pass'),
  );
}

/** Combines the anchors of one map. An anchor whose inner conditions are unmet is ignored, unless all of them are. */
export function asGuards(states: readonly PatternState[]): PatternState {
  if (states.length === 0) return always('pass');
  const stops = inTurn(
    states.map((state) => ({ ...state, pass: and(not(state.fail), not(state.decisive)), unmet: FALSE })),
  );
  const noneApplied = and(...states.map(({ unmet }) => unmet));
  return {
    pass: and(stops.pass, not(noneApplied)),
    fail: stops.fail,
    decisive: FALSE,
    unmet: or(stops.decisive, noneApplied),
  };
}
