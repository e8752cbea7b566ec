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
