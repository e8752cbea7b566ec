import { EvaluationError } from './errors.ts';

/** How far lists and maps may nest in any text that is read. The deepest public CRDs reach about 50. */
export const MAX_DEPTH = 200;

export const TOO_DEEP = `lists and maps are nested deeper than the limit of ${MAX_DEPTH}`;

/** A part of a text, by its offsets. */
export interface Span {
  readonly start: number;
  readonly end: number;
}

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

/** YAML or JSON that cannot be read. Lines and columns count from 1. */
export class TextError extends EvaluationError {
  readonly reason: string;
  readonly line: number;
  readonly column: number;
  readonly fix: string | undefined;

  constructor(reason: string, text: string, offset: number, fix?: string) {
    const before = text.slice(0, Math.min(offset, text.trimEnd().length));
    const line = countLines(before) + 1;
    const column = before.length - before.lastIndexOf('\n');
    super(`line ${line}, column ${column}: ${reason}`);
    this.reason = reason;
    this.fix = fix;
    this.line = line;
    this.column = column;
  }
}

/** The number of line ends. */
export function countLines(text: string): number {
  let count = 0;
  for (let at = text.indexOf('\n'); at >= 0; at = text.indexOf('\n', at + 1)) count++;
  return count;
}
