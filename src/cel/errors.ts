import { EvaluationError } from '../values/errors.ts';
import { ExpressionError } from '../values/text-error.ts';
import { LimitError } from '../values/limit-error.ts';

/** A syntax or type error. */
export class CelCompileError extends ExpressionError {}

/** The cost budget is spent. No operator or macro absorbs this. */
export class CostLimitError extends LimitError {}

/** Whether `&&`, `||` and the macros may set an error aside when another operand decides the result. */
export function isAbsorbable(error: unknown): error is EvaluationError {
  return error instanceof EvaluationError && !(error instanceof CostLimitError);
}

export function fail(message: string): never {
  throw new EvaluationError(message);
}

export function noSuchOverload(): never {
  return fail('no such overload');
}
