import { and, choose, FALSE, not, or, TRUE } from '../cel/logic.ts';
import type { Cel } from '../cel/tree.ts';

/**
 * The four outcomes of a part of a pattern, of which exactly one holds. A conditional anchor that is not met gives
 * `decisive` in the map that holds it, and that map is skipped. In the maps further out it gives `unmet`, and they are
 * skipped only if none of their other anchors applies.
 */
export interface PatternState {
  readonly pass: Cel;
  readonly fail: Cel;
  readonly decisive: Cel;
  readonly unmet: Cel;
}

export type PatternOutcome = keyof PatternState;

const NEVER: PatternState = { pass: FALSE, fail: FALSE, decisive: FALSE, unmet: FALSE };

export const always = (ending: PatternOutcome): PatternState => ({ ...NEVER, [ending]: TRUE });
export const passIf = (test: Cel, otherwise: PatternOutcome = 'fail'): PatternState => ({
  ...NEVER,
  pass: test,
  [otherwise]: not(test),
});
export const skipped = ({ decisive, unmet }: PatternState): Cel => or(decisive, unmet);

export function branch(test: Cel, yes: PatternState, no: PatternState): PatternState {
  const pick = (ending: PatternOutcome): Cel => choose(test, yes[ending], no[ending]);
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
