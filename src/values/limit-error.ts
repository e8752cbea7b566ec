import { EvaluationError } from './errors.ts';

/** A bound was passed. Nothing may take this for an absent value, or padding a resource would get it past a rule. */
export class LimitError extends EvaluationError {}

const MAX_DEPTH = 100;
let depth = 0;

/** Computes a variable that is loaded on first use. One may need another, and a long chain would overflow the stack. */
export function loadVariable<T>(load: () => T): T {
  if (depth >= MAX_DEPTH) throw new LimitError(`variables depend on each other past the limit of ${MAX_DEPTH} levels`);
  depth++;
  try {
    return load();
  } finally {
    depth--;
  }
}

/** An expression of this height takes so little of the stack that even the longest chain of variables has room. */
export const MAX_FREE_LEVELS = 6;
const MAX_LEVELS = 800;
let levelsInUse = 0;

/**
 * An expression reads a variable in the middle of its own run, so along a chain of variables their heights add up on
 * the stack. This gives `run` with a check of that sum.
 */
export function countingLevels<A, B, T>(levels: number, run: (first: A, second: B) => T): (first: A, second?: B) => T {
  if (levels <= MAX_FREE_LEVELS) return run as (first: A, second?: B) => T;
  return (first, second) => {
    if (levelsInUse + levels > MAX_LEVELS) {
      throw new LimitError(
        `an expression and the variables it needs are nested past the limit of ${MAX_LEVELS} levels`,
      );
    }
    levelsInUse += levels;
    try {
      return run(first, second as B);
    } finally {
      levelsInUse -= levels;
    }
  };
}
