import type { Diagnostic, DocumentOrigin } from '../../src/policy/document.ts';
import { locate } from '../../src/policy/position.ts';
import type { JsonPath } from '../../src/values/json.ts';
import type { TextError } from '../../src/values/text-error.ts';
import type { EditorName, Place, Problem } from '../protocol.ts';

/** A document's file is the name of its editor. */
export async function placeOf(
  origin: DocumentOrigin | undefined,
  path: JsonPath,
  part?: Diagnostic,
): Promise<Place | undefined> {
  if (!origin) return undefined;
  const { line, range } = await locate(origin, path, part);
  return { editor: origin.file as EditorName, line, from: range.start, to: range.end };
}

export async function problemOf(diagnostic: Diagnostic): Promise<Problem> {
  const { severity, message, fix, code, document, path } = diagnostic;
  return { severity, message, fix, code, place: await placeOf(document.origin, path, diagnostic) };
}

export function syntaxProblem({ reason, line, column }: TextError, editor: EditorName, text: string): Problem {
  const from = text.split('\n', line - 1).reduce((offset, { length }) => offset + length + 1, column - 1);
  return { severity: 'error', message: reason, code: 'yaml', place: { editor, line, from, to: from + 1 } };
}
