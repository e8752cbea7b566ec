import { parseJson } from '../../values/json/text.ts';
import type { Json } from '../../values/json.ts';
import { TextError, type Span } from '../../values/text-error.ts';
import { parseYamlSpan } from '../../values/yaml.ts';
import { parsing } from './input-error.ts';

/** The text of one file. */
export interface Source {
  readonly file: string;
  readonly text: string;
  /** Whether it was come upon in a folder, where YAML that is no manifest is passed over. */
  readonly inFolder?: boolean;
}

/** How the test runner reaches files. Both methods throw an InputError. */
export interface FileReader {
  /** A file, or every YAML and JSON file beneath a folder. */
  read(path: string): Promise<Source[]>;
  /** Where a path that is written in `file` leads. */
  beside(file: string, path: string): string;
}

/** One document of a file. Throws an InputError. */
export function parseDocument(source: Source, span: Span): Json {
  return parsing(source, () => {
    if (source.text[span.start] === '{') {
      try {
        return parseJson(source.text.slice(span.start, span.end));
      } catch (error) {
        // JSON is the quick way to read it, but a YAML flow map starts with a brace too.
        if (!(error instanceof TextError)) throw error;
      }
    }
    return parseYamlSpan(source.text, span);
  });
}
