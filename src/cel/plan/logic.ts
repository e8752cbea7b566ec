import { EvaluationError } from '../../values/errors.ts';
import { charge } from '../cost.ts';
import { isAbsorbable, noSuchOverload } from '../errors.ts';
import type { Value } from '../values/value.ts';
import type { Step } from './step.ts';

/** Throwing takes as long as this many ordinary operations. */
const ERROR_COST = 100;

/** Sets a fault aside, in case another operand decides. A suspended lookup or a spent budget is thrown on. */
export function absorb(error: unknown): EvaluationError {
  if (!isAbsorbable(error)) throw error;
  charge(ERROR_COST);
  return error;
}

/** Throws what an operand gave in place of a bool. */
export function raise(outcome: Value | EvaluationError): never {
  if (outcome instanceof EvaluationError) throw outcome;
  return noSuchOverload();
}

/** Plans `||` or `&&`. Either operand can decide the result, even if the other is an error. */
export function planLogic(decisive: boolean, { run: left }: Step, { run: right }: Step): Step {
  const neutral = !decisive;
  return {
    run: (activation) => {
      let first: Value | EvaluationError;
      try {
        first = left(activation);
      } catch (error) {
        first = absorb(error);
      }
      if (first === decisive) return decisive;
      if (first === neutral) {
        const second = right(activation);
        return typeof second === 'boolean' ? second : noSuchOverload();
      }
      try {
        if (right(activation) === decisive) return decisive;
      } catch (error) {
        absorb(error);
      }
      return raise(first);
    },
  };
}
