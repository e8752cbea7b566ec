import { type Diagnostic, isError } from '../../policy/document.ts';
import { formatDiagnostic, formatExcerpt, printableLine, summarizeDiagnostic } from '../../policy/format-diagnostic.ts';
import { messageOf } from '../../values/errors.ts';
import { TextError } from '../../values/text-error.ts';

/** Input that cannot be used. A command prints `describeError` of it and exits with status 2. */
export class InputError extends Error {
  readonly diagnostics: readonly Diagnostic[];
  /** Further faults, in other files, that are reported along with this one. */
  readonly others: InputError[] = [];

  constructor(cause: string | readonly Diagnostic[]) {
    super(typeof cause === 'string' ? cause : cause.map(summarizeDiagnostic).join('\n'));
    this.diagnostics = typeof cause === 'string' ? [] : cause;
  }
}

/** Throws an InputError for a fault that has no place in a file. */
export function refuse(message: string): never {
  throw new InputError(`error: ${message}`);
}

export function refuseErrors(diagnostics: readonly Diagnostic[]): void {
  const errors = diagnostics.filter(isError);
  if (errors.length > 0) throw new InputError(errors);
}

/** Throws the errors as one, if there are any. */
export function throwAll([first, ...others]: readonly InputError[]): void {
  if (!first) return;
  for (const other of others) first.others.push(other);
  throw first;
}

/** Runs every step, so that one step's bad input does not hide another's. A step is told whether one has failed. */
export async function allOrErrors<const Results extends readonly unknown[]>(steps: {
  readonly [Index in keyof Results]: (hasFailed: boolean) => Promise<Results[Index]>;
}): Promise<Results> {
  const results: unknown[] = [];
  const errors: InputError[] = [];
  for (const step of steps) {
    try {
      results.push(await step(errors.length > 0));
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      errors.push(error);
    }
  }
  throwAll(errors);
  return results as unknown as Results;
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
    // A no-break space comes with text that is pasted from a web page, and looks like any other space.
    const unseen = lines.slice(-2).some((each) => each.includes('\u00A0'));
    const fix = unseen ? 'replace the no-break spaces (U+00A0) near here with plain ones' : error.fix;
    throw new InputError(
      `${file}:${line}:${column}: error: ${printableLine(reason)}\n${excerpt}${fix ? `\n  fix: ${printableLine(fix)}` : ''}`,
    );
  }
}

export async function describeError(error: unknown): Promise<string> {
  if (!(error instanceof InputError)) return `error: ${messageOf(error)}`;
  const own = error.diagnostics.length === 0 ? [error.message] : error.diagnostics.map(formatDiagnostic);
  return (await Promise.all([...own, ...error.others.map(describeError)])).join('\n');
}
