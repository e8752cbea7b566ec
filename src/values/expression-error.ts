import { EvaluationError } from './errors.ts';
import type { Span } from './text-error.ts';

/** A fault in the text of an expression, with its place and, where one is near, the likely fix. */
export class ExpressionError extends EvaluationError {
  readonly span: Span;
  readonly fix: string | undefined;

  constructor(message: string, { start, end }: Span, fix?: string) {
    super(message);
    this.span = { start, end };
    this.fix = fix;
  }
}
