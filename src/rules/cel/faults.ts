import { CostLimitError } from '../../cel/index.ts';
import type { Outcome } from '../../runtime/outcome.ts';
import { EvaluationError } from '../../values/errors.ts';

/** The message of a fault that evaluation expects. Anything else, such as a Suspension, is thrown on. */
export function faultOf(error: unknown): string {
  if (error instanceof EvaluationError) return error.message;
  throw error;
}

/** The same fault with `context` before its message. A spent budget stays one, so that nothing absorbs it. */
export function inContext(context: string, error: unknown): EvaluationError {
  const message = `${context}: ${faultOf(error)}`;
  return error instanceof CostLimitError ? new CostLimitError(message) : new EvaluationError(message);
}

export function explained<T>(context: string, step: () => T): T {
  try {
    return step();
  } catch (error) {
    throw inContext(context, error);
  }
}

export function evaluationError(error: unknown, name?: string): Outcome {
  return { status: 'error', name, message: `failed to evaluate policy: ${faultOf(error)}` };
}
