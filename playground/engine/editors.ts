import { InputError } from '../../src/offline/input/input-error.ts';
import { readManifests } from '../../src/offline/input/manifests.ts';
import type { Source } from '../../src/offline/input/source.ts';
import type { Document } from '../../src/policy/document.ts';
import { TextError } from '../../src/values/text-error.ts';
import { parseYamlDocuments } from '../../src/values/yaml.ts';
import type { EditorName, Input, Problem } from '../protocol.ts';
import { problemOf, syntaxProblem } from './problems.ts';

export function manifestsIn(source: Source): Document[] {
  return readManifests([source]);
}

/** Undefined, with the reason added to `problems`, where the text cannot be used. */
export async function readEditor<Item>(
  editor: EditorName,
  input: Input,
  problems: Problem[],
  parse: (source: Source) => Item[],
): Promise<Item[] | undefined> {
  const text = input[editor];
  try {
    // `parse` would give a syntax error as text for a terminal.
    const isEmpty = parseYamlDocuments(text).every((document) => document === null);
    return isEmpty ? [] : parse({ file: editor, text });
  } catch (error) {
    if (error instanceof TextError) problems.push(syntaxProblem(error, editor, text));
    else if (error instanceof InputError && error.diagnostics.length > 0) {
      problems.push(...(await Promise.all(error.diagnostics.map(problemOf))));
    } else throw error;
    return undefined;
  }
}
