import { dump, loadAll, YAMLException, type DumpOptions, type LoadOptions } from 'js-yaml';
import type { Json } from './json.ts';
import { MAX_DEPTH, TextError, TOO_DEEP, type Span } from './text-error.ts';
import { readBlockStyle } from './yaml/block.ts';
import { readingSchema, writingSchema } from './yaml/scalars.ts';

/** How many characters aliases may add to one document. An API server takes no larger request. */
const MAX_ALIAS_GROWTH = 3 * 1024 * 1024;

/** Every document, an empty one as null. Throws a TextError. */
export function parseYamlDocuments(text: string): Json[] {
  return splitYamlDocuments(text).map((span) => parseYamlSpan(text, span));
}

/** The one document that is not empty, or null. Throws a TextError. */
export function parseYaml(text: string): Json {
  let only: Json = null;
  for (const span of splitYamlDocuments(text)) {
    const value = parseYamlSpan(text, span);
    if (only !== null && value !== null) throw new TextError('expected one document, not several', text, span.start);
    only ??= value;
  }
  return only;
}

const MARKER = /(?:^\uFEFF?|\n)(---|\.\.\.)(?=[ \t\r\n]|$)/g;
const CONTENT = /^[ \t\uFEFF]*[^\s#%]/m;

/** Finds the documents without parsing them, so that they can be read one at a time. */
export function splitYamlDocuments(text: string): Span[] {
  const spans: Span[] = [];
  let start = 0;
  for (const match of text.matchAll(MARKER)) {
    const after = match.index + match[0].length;
    const end = match[1] === '---' ? after - 3 : after;
    // Comments and directives ahead of a `---` belong to the document that it opens.
    if (CONTENT.test(text.slice(start, after - 3))) spans.push({ start, end });
    else if (match[1] === '---') continue;
    start = end;
  }
  if (CONTENT.test(text.slice(start))) spans.push({ start, end: text.length });
  return spans;
}

// `json` makes the last of two equal keys win. js-yaml counts a scalar as a level, and its first key as another.
const OPTIONS = { json: true, maxDepth: MAX_DEPTH + 2 } as LoadOptions;

export function parseYamlSpan(text: string, { start, end }: Span): Json {
  if (text.charCodeAt(start) === 0xfeff) start++;
  const source = text.slice(start, end);
  return readBlockStyle(source) ?? parseAnyStyle(source, text, start);
}

function parseAnyStyle(source: string, text: string, start: number): Json {
  let documents: Json[];
  try {
    documents = loadAll(source, undefined, { ...OPTIONS, schema: readingSchema() }) as Json[];
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    const reason = error.reason.includes('maxDepth') ? TOO_DEEP : error.reason;
    throw new TextError(reason, text, start + error.mark.position);
  }
  if (documents.length > 1) throw new TextError('`---` must start a line that follows a line feed', text, start);
  const value = documents[0] ?? null;
  if (source.includes('{{') || (source.includes('&') && source.includes('*'))) checkTree(value, source, text, start);
  return value;
}

/** Refuses what the parser lets through: aliases that blow up or hold themselves, and a map used as a key. */
function checkTree(root: Json, source: string, text: string, start: number): void {
  const refuse = (reason: string, place: RegExp): never => {
    throw new TextError(reason, text, start + Math.max(source.search(place), 0));
  };
  const alias = /(?<=[\s[,])\*[\w-]/;
  let room = 2 * source.length + MAX_ALIAS_GROWTH;
  const visit = (value: Json | undefined, depth: number): void => {
    room -= typeof value === 'string' ? value.length + 1 : 1;
    if (room < 0) refuse(`aliases add more than the limit of ${MAX_ALIAS_GROWTH} characters to the document`, alias);
    if (typeof value !== 'object' || value === null) return;
    if (depth > MAX_DEPTH) refuse(`through aliases, ${TOO_DEEP}`, alias);
    if (Array.isArray(value)) return value.forEach((item) => visit(item, depth + 1));
    for (const key in value) {
      if (key === '[object Object]' && !source.includes(key)) {
        refuse(
          'a value that starts with {{ must be quoted, and a template must be rendered first',
          /(?<=^ *|[:-] )\{\{/m,
        );
      }
      room -= key.length;
      visit(value[key], depth + 1);
    }
  };
  visit(root, 1);
}

/** One document with no `---`, laid out as kubectl does. */
export function formatYaml(value: unknown, { sortKeys = false } = {}): string {
  const options: DumpOptions = {
    schema: writingSchema(),
    sortKeys,
    lineWidth: -1,
    noRefs: true,
    noArrayIndent: true,
    quotingType: '"',
  };
  const text = dump(value, options);
  // A CI runner takes such a line for a command, and quoted text stays on the line of its key.
  return /^[ \t]*::/m.test(text) ? dump(value, { ...options, forceQuotes: true }) : text;
}
