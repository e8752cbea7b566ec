// A classic rule that reads a missing key gives an error, and that denies the request. CEL's `&&`, `||` and loops
// swallow such an error when the rest decides, so where they could, the conversion tests for the key itself.
import { and, isTrue } from '../cel/logic.ts';
import { type Cel, childrenOf, freeLocals, isSame } from '../cel/tree.ts';
import type { Environment, Need } from '../rule/environment.ts';

/** The values that a part of a rule cannot do without. */
export interface Needs {
  /** Holds if all of them are there. */
  readonly defined: Cel;
  /** The expressions that read those which may be missing. */
  readonly reads: readonly Cel[];
}

/** Translates a part of a rule, and collects those of its needs that `counts` accepts. */
export function withNeeds<T>(
  env: Environment,
  translate: (env: Environment) => T,
  counts: (need: Need) => unknown = () => true,
): [T, Needs] {
  const collected: Need[] = [];
  const result = translate({ ...env, needs: collected });
  const open = collected.filter((need) => !isTrue(need.present) && counts(need));
  return [result, { defined: and(...open.map(({ present }) => present)), reads: open.map(({ get }) => get) }];
}

/** Whether a validation is false or an error by itself whenever one of the values is missing. */
export function isNeverTrueWithout(validation: Cel, { reads }: Needs): boolean {
  return reads.every((read) => isSelection(read) && isNeverTrue(validation, read));
}

/** Whether a condition is an error by itself whenever one of the values is missing. */
export function isErrorWithout(condition: Cel, { reads }: Needs): boolean {
  return reads.every((read) => isSelection(read) && isError(condition, read));
}

function isSelection(cel: Cel): boolean {
  if (cel.op === 'variable') return isSelection(cel.definition);
  return (
    cel.op === 'select' &&
    !cel.optional &&
    (cel.target.op !== 'select' || isSelection(cel.target)) &&
    !isCall(cel.target)
  );
}

// A call such as `orValue` may stand in for what is missing.
function isCall(cel: Cel): boolean {
  return cel.op === 'call' && cel.name !== 'dyn';
}

function isNeverTrue(cel: Cel, read: Cel): boolean {
  if (cel.op === '&&') return cel.operands.some((operand) => isNeverTrue(operand, read));
  if (cel.op === '||') return cel.operands.every((operand) => isNeverTrue(operand, read));
  if (cel.op === 'macro' && cel.name === 'all' && freeLocals(read).includes(cel.local))
    return isNeverTrue(cel.body, read);
  return isError(cel, read);
}

function isError(cel: Cel, read: Cel): boolean {
  if (isSame(cel, read)) return true;
  const fails = (part: Cel): boolean => isError(part, read);
  if (cel.op === '&&' || cel.op === '||') return cel.operands.every(fails);
  if (cel.op === '?:') return fails(cel.test) || (fails(cel.yes) && fails(cel.no));
  if (cel.op === 'macro' || cel.op === 'indexed') return fails(cel.target);
  if (cel.op === 'source' || (cel.op === 'call' && ['has', 'orValue'].includes(cel.name))) return false;
  return childrenOf(cel).some(fails);
}
