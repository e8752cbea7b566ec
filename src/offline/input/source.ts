import type { TemplateFile } from '../../policy/document.ts';
import { isMeantAsPolicy } from '../../policy/intent.ts';
import { parseJson } from '../../values/json/text.ts';
import { isObject, type Json } from '../../values/json.ts';
import { countLines, TextError, type Span } from '../../values/text-error.ts';
import { parseYamlSpan } from '../../values/yaml.ts';
import type { RepeatedKey } from '../../values/yaml/dialect.ts';
import { parsing } from './input-error.ts';

/** The text of one file. */
export interface Source {
  readonly file: string;
  readonly text: string;
  /** Whether it was found in a folder, where YAML that is not a manifest is skipped. */
  readonly inFolder?: boolean;
  /** Why it could not be read. Its text is then empty. */
  readonly fault?: string;
  readonly renderedBy?: 'helm' | 'kustomize';
  /** What its documents were rendered from, by the name in their `# Source:` comment. Those with none are under ''. */
  readonly templates?: ReadonlyMap<string, TemplateFile>;
}

/** The comment that Helm writes above each document. */
export const HELM_SOURCE = /^# Source: ([\w./@+-]{1,200})\r?$/m;

/** How the test runner reaches files. Both methods throw an InputError. */
export interface FileReader {
  /** A file, or every YAML and JSON file beneath a folder. */
  read(path: string): Promise<Source[]>;
  /** Where a path that is written in `file` leads. */
  beside(file: string, path: string): string;
}

/**
 * One document of a file. Throws an InputError. In a manifest the last of two equal keys counts, as in kubectl. In a
 * policy that would silently drop a check, so there it is an error.
 */
export function parseDocument(source: Source, span: Span): Json {
  const { text } = source;
  return parsing(source, () => {
    const json = text[span.start] === '{' ? tryJson(text.slice(span.start, span.end)) : undefined;
    if (json !== undefined && !holdsPolicy(json)) return json;
    let repeat = undefined as RepeatedKey | undefined;
    const value = parseYamlSpan(text, span, (found) => (repeat = found));
    if (!repeat || !holdsPolicy(value)) return value;
    const reason = `"${repeat.key}" is given twice, so the one on line ${countLines(text.slice(0, repeat.first)) + 1} would be ignored`;
    throw new TextError(reason, text, repeat.second, 'join the two, or move one to a rule or a document of its own');
  });
}

/** JSON is the quick way to read it, but a YAML flow map starts with a brace too. */
function tryJson(text: string): Json | undefined {
  try {
    return parseJson(text);
  } catch (error) {
    if (error instanceof TextError) return undefined;
    throw error;
  }
}

function holdsPolicy(value: Json): boolean {
  if (!isObject(value)) return false;
  const { apiVersion, kind, items } = value;
  if (Array.isArray(items)) return items.some(holdsPolicy);
  return typeof apiVersion === 'string' && typeof kind === 'string' && kind.includes('Polic') && isMeantAsPolicy(value);
}
