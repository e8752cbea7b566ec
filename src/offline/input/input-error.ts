import type { Diagnostic } from '../../policy/document.ts';
import { formatDiagnostic, formatExcerpt, printableLine, summarizeDiagnostic } from '../../policy/format-diagnostic.ts';
import { messageOf } from '../../values/errors.ts';
import { TextError } from '../../values/text-error.ts';

/** Input that cannot be used. A command prints `describeError` of it and exits with status 2. */
export class InputError extends Error {
  readonly diagnostics: readonly Diagnostic[];

  constructor(cause: string | readonly Diagnostic[]) {
    super(typeof cause === 'string' ? cause : cause.map(summarizeDiagnostic).join('\n'));
    this.diagnostics = typeof cause === 'string' ? [] : cause;
  }
}

/** For a fault that has no place in a file. */
export function refuse(message: string): never {
  throw new InputError(`error: ${message}`);
}

export function refuseErrors(diagnostics: readonly Diagnostic[]): void {
  const errors = diagnostics.filter(({ severity }) => severity === 'error');
  if (errors.length > 0) throw new InputError(errors);
}

/** Runs a parser, and gives a syntax error the file's name and the line itself. */
export function parsing<T>({ file, text }: { file: string; text: string }, parse: () => T): T {
  try {
    return parse();
  } catch (error) {
    if (!(error instanceof TextError)) throw error;
    const { line, column, reason } = error;
    const lines = text.split('\n', line);
    const lineText = lines[line - 1] ?? '';
    const excerpt = formatExcerpt({ line, column, length: 1, lineText });
    // It comes with text that is pasted from a web page, and looks like any other space.
    const unseen = lines.slice(-2).some((each) => each.includes('\u00A0'));
    const fix = unseen ? 'replace the no-break spaces (U+00A0) near here with plain ones' : error.fix;
    throw new InputError(
      `${file}:${line}:${column}: error: ${printableLine(reason)}\n${excerpt}${fix ? `\n  fix: ${printableLine(fix)}` : ''}`,
    );
  }
}

export async function describeError(error: unknown): Promise<string> {
  if (!(error instanceof InputError)) return `error: ${messageOf(error)}`;
  if (error.diagnostics.length === 0) return error.message;
  return (await Promise.all(error.diagnostics.map(formatDiagnostic))).join('\n');
}
