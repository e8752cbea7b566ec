/**
 * A fault that evaluation expects and reports: a bad expression, a wrong type, a failed lookup.
 * It carries no stack, because policies provoke these in ordinary use and a stack costs microseconds.
 */
export class EvaluationError extends Error {
  constructor(message: string) {
    const limit = Error.stackTraceLimit;
    Error.stackTraceLimit = 0;
    super(message);
    Error.stackTraceLimit = limit;
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
