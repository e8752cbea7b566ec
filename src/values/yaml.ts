import { dump, loadAll, YAMLException, type DumpOptions, type LoadOptions } from 'js-yaml';
import type { Json } from './json.ts';
import { MAX_DEPTH, TextError, TOO_DEEP, type Span } from './text-error.ts';
import { readBlockStyle } from './yaml/block.ts';
import { DialectListener, MAY_DIFFER, withKubectlBreaks, type RepeatedKey } from './yaml/dialect.ts';
import { readingSchema, writingSchema } from './yaml/scalars.ts';
import { findSlip, type YamlMistake } from './yaml/slips.ts';
import { meter } from './meter.ts';

/** How many characters aliases may add to one document. An API server takes no larger request. */
const MAX_ALIAS_GROWTH = 3 * 1024 * 1024;

/** Every document, an empty one as null. Throws a TextError. */
export function parseYamlDocuments(text: string): Json[] {
  meter(text.length);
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

// js-yaml counts a scalar as a level, and its first key as another.
const OPTIONS = { maxDepth: MAX_DEPTH + 2 } as LoadOptions;
const MAX_REPAIRS = 16;

type OnRepeat = (repeat: RepeatedKey) => void;

/**
 * If a key appears twice the last one counts, as in kubectl. `onRepeat` is told of the first such pair, by offsets in
 * `text`.
 */
export function parseYamlSpan(text: string, { start, end }: Span, onRepeat?: OnRepeat): Json {
  if (text.charCodeAt(start) === 0xfeff) start++;
  const source = text.slice(start, end);
  meter(source.length * 5);
  return readBlockStyle(source) ?? parseAnyStyle(source, text, start, onRepeat);
}

function parseAnyStyle(written: string, text: string, start: number, onRepeat: OnRepeat | undefined): Json {
  // kubectl gives JSON to a JSON parser, which has none of its YAML parser's habits.
  const isYaml = !MAY_DIFFER.test(written) || !isJson(written);
  const refuse = ({ at, reason, fix }: Omit<YamlMistake, 'fix'> & { fix?: string }): never => {
    throw new TextError(reason, text, start + at, fix);
  };
  const { documents, listener } = load(isYaml ? withKubectlBreaks(written) : written, refuse);
  if (documents.length > 1) refuse({ at: 0, reason: '`---` must start a line that follows a line feed' });
  const value = documents[0] ?? null;
  if (written.includes('{{') || (written.includes('&') && written.includes('*'))) checkTree(value, written, refuse);
  const refusal = isYaml && listener?.refusal();
  if (refusal) refuse(refusal);
  const repeat = listener?.repeatedKey;
  if (repeat) onRepeat?.({ key: repeat.key, first: start + repeat.first, second: start + repeat.second });
  return value;
}

type Refuse = (slip: Omit<YamlMistake, 'fix'>) => never;

function load(written: string, refuse: Refuse): { documents: Json[]; listener: DialectListener | undefined } {
  let source = written;
  let listens = MAY_DIFFER.test(source);
  for (let repairs = 0; ; repairs++) {
    const listener = listens ? new DialectListener(source) : undefined;
    try {
      // With `json` off, a repeated key is an error. That is how text with no listener is found to need one.
      const options = { ...OPTIONS, schema: readingSchema(), json: listens, listener: listener?.listen };
      return { documents: loadAll(source, undefined, options) as Json[], listener };
    } catch (error) {
      if (!(error instanceof YAMLException)) throw error;
      const at = error.mark.position;
      if (error.reason.includes('maxDepth')) refuse({ at, reason: TOO_DEEP });
      // kubectl needs no space before a comment that follows `|` or `>`.
      const isBareComment = /[|>][-+\d]{0,2}#$/.test(source.slice(Math.max(at - 3, 0), at + 1));
      if (!listens && error.reason === 'duplicated mapping key') listens = true;
      else if (isBareComment && repairs < MAX_REPAIRS) source = `${source.slice(0, at)} ${source.slice(at)}`;
      else refuse(findSlip(source, at) ?? { at, reason: error.reason });
    }
  }
}

function isJson(source: string): boolean {
  try {
    return /^\s*[[{]/.test(source) && Boolean(JSON.parse(source));
  } catch {
    return false;
  }
}

/** Refuses what the parser lets through: aliases that blow up or hold themselves, and a map used as a key. */
function checkTree(root: Json, source: string, refuseAt: Refuse): void {
  const refuse = (reason: string, place: RegExp): never => refuseAt({ reason, at: Math.max(source.search(place), 0) });
  const alias = /(?<=[\s[,])\*[\w-]/;
  let room = 2 * source.length + MAX_ALIAS_GROWTH;
  const visit = (value: Json | undefined, depth: number): void => {
    meter(5);
    room -= typeof value === 'string' ? value.length + 1 : 1;
    if (room < 0) refuse(`aliases add more than the limit of ${MAX_ALIAS_GROWTH} characters to the document`, alias);
    if (typeof value !== 'object' || value === null) return;
    if (depth > MAX_DEPTH) refuse(`through aliases, ${TOO_DEEP}`, alias);
    if (Array.isArray(value)) return value.forEach((item) => visit(item, depth + 1));
    for (const key in value) {
      if (key === '[object Object]' && !source.includes(key)) {
        refuseAt(findSlip(source, source.length) ?? { at: source.indexOf('{{'), reason: 'a map cannot be a key' });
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
