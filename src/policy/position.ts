import { LRUCache } from 'lru-cache';
import type * as Yaml from 'yaml';
import type { JsonPath } from '../values/json.ts';
import type { Span } from '../values/text-error.ts';
import { splitYamlDocuments } from '../values/yaml.ts';
import { blockLocator, type BlockLocator } from './block-position.ts';
import type { Diagnostic, DocumentOrigin } from './document.ts';
import { findInTemplate } from './template-position.ts';

export interface Position {
  readonly file: string;
  /** Lines and columns count from 1. */
  readonly line: number;
  readonly column: number;
  /** How many characters to underline, all on this line. */
  readonly length: number;
  readonly lineText: string;
  /** Offsets in the file's text, which may be on different lines. */
  readonly range: Span;
}

/** An index of one file. Only the documents that are asked about are parsed. */
interface FileIndex {
  readonly text: string;
  readonly documents: readonly Span[];
  /** The offset of every 32nd line, from which a line number is found quickly. */
  readonly marks: readonly number[];
  readonly locators: LRUCache<number, BlockLocator>;
  readonly parsed: LRUCache<number, Yaml.Document>;
}

const LINES_A_MARK = 32;
const MAX_INDEXED_FILES = 16;
const MAX_PARSED_DOCUMENTS = 8;

const indexes = new LRUCache<string, FileIndex>({ max: MAX_INDEXED_FILES });

export async function locateDiagnostic(diagnostic: Diagnostic): Promise<Position | undefined> {
  const { origin } = diagnostic.document;
  return origin && locate(origin, diagnostic.path, diagnostic);
}

/** Finds where a field is written, or the nearest field above it if it is absent. A map or list is shown by its key. */
export async function locate(
  origin: DocumentOrigin,
  path: JsonPath,
  part: Pick<Diagnostic, 'onKey' | 'span'> = {},
): Promise<Position> {
  const position = await locateInText(origin, path, part);
  const { template } = origin;
  if (!template) return position;
  const { start, end } = indexOf(origin).documents[origin.index] ?? {};
  const kind = /^kind: (\w+)/m.exec(origin.text.slice(start, end))?.[1];
  if (template.text === undefined) return { ...position, file: template.file, line: 1 };
  return {
    ...position,
    file: template.file,
    ...findInTemplate(template.text, kind, [...(origin.prefix ?? []), ...path]),
  };
}

async function locateInText(
  origin: DocumentOrigin,
  path: JsonPath,
  part: Pick<Diagnostic, 'onKey' | 'span'>,
): Promise<Position> {
  const index = indexOf(origin);
  const { start: base, end } = index.documents[origin.index] ?? { start: 0, end: 0 };
  const source = origin.text.slice(base, end);
  const steps = [...(origin.prefix ?? []), ...path];
  const locator = index.locators.get(origin.index) ?? blockLocator(source);
  index.locators.set(origin.index, locator);
  const quick = part.span ? undefined : locator(steps, part.onKey);
  if (quick) return positionOf(origin.file, index, { start: base + quick.start, end: base + quick.end });

  const yaml = await import('yaml');
  const document =
    index.parsed.get(origin.index) ??
    yaml.parseDocument(source, { schema: 'failsafe', uniqueKeys: false, prettyErrors: false });
  index.parsed.set(origin.index, document);

  const { key, node, exact } = descend(yaml, document, steps);
  const showsValue = exact && !part.onKey && yaml.isScalar(node) && node.range?.[0] !== node.range?.[1];
  const shown = showsValue ? node : (key ?? (yaml.isMap(node) ? node.items[0]?.key : node));
  const [from = 0, to = from] = (yaml.isNode(shown) && shown.range) || [];
  const within =
    exact && part.span && yaml.isScalar(shown)
      ? spanInSource(shown, source.slice(from, to), part.span)
      : { start: 0, end: to - from };
  return positionOf(origin.file, index, { start: base + from + within.start, end: base + from + within.end });
}

function indexOf({ file, text }: DocumentOrigin): FileIndex {
  const known = indexes.get(file);
  if (known?.text === text) return known;
  const marks = [0];
  for (let line = 1, at = text.indexOf('\n'); at >= 0; line++, at = text.indexOf('\n', at + 1)) {
    if (line % LINES_A_MARK === 0) marks.push(at + 1);
  }
  const index: FileIndex = {
    text,
    documents: splitYamlDocuments(text),
    marks,
    locators: new LRUCache({ max: MAX_PARSED_DOCUMENTS }),
    parsed: new LRUCache({ max: MAX_PARSED_DOCUMENTS }),
  };
  indexes.set(file, index);
  return index;
}

function descend(
  yaml: typeof Yaml,
  document: Yaml.Document,
  path: JsonPath,
): { key: unknown; node: unknown; exact: boolean } {
  const resolve = (value: unknown): unknown => (yaml.isAlias(value) ? value.resolve(document) : value);
  let key: unknown;
  let node: unknown = document.contents;
  for (const step of path) {
    // If a key appears twice, the last one counts.
    const pair =
      yaml.isMap(node) && node.items.findLast((item) => yaml.isScalar(item.key) && item.key.value === String(step));
    const item = yaml.isSeq(node) && node.items[Number(step)];
    if (pair) [key, node] = [pair.key, resolve(pair.value)];
    else if (item) [key, node] = [undefined, resolve(item)];
    else return { key, node, exact: false };
  }
  return { key, node, exact: true };
}

/** Quoting, folding and indentation shift a scalar's characters, but keep those that are not spaces in order. */
function spanInSource(scalar: Yaml.Scalar, source: string, span: Span): Span {
  const text = String(scalar.value);
  let at = scalar.type?.startsWith('BLOCK') ? source.indexOf('\n') : Number(scalar.type !== 'PLAIN');
  let start: number | undefined;
  for (let offset = 0; offset < text.length && (offset < span.end || start === undefined); offset++) {
    const character = text.charAt(offset);
    if (character.trim() === '') continue;
    if (scalar.type === 'QUOTE_DOUBLE') at += /^(?:\s|\\[\snrt])*/.exec(source.slice(at))?.[0].length ?? 0;
    const found = source.indexOf(character, at);
    if (found < 0) break;
    if (offset >= span.start) start ??= found;
    const doubled = scalar.type === 'QUOTE_SINGLE' ? "'" : scalar.type === 'QUOTE_DOUBLE' && '\\';
    at = found + (character === doubled ? 2 : 1);
  }
  return { start: start ?? at, end: at };
}

function positionOf(file: string, { text, marks }: FileIndex, range: Span): Position {
  let low = 0;
  let high = marks.length - 1;
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if ((marks[middle] ?? 0) <= range.start) low = middle;
    else high = middle - 1;
  }
  let line = low * LINES_A_MARK + 1;
  let lineStart = marks[low] ?? 0;
  let lineEnd = text.indexOf('\n', lineStart);
  for (; lineEnd >= 0 && lineEnd < range.start; line++) lineEnd = text.indexOf('\n', (lineStart = lineEnd + 1));
  const lineText = text.slice(lineStart, lineEnd < 0 ? undefined : lineEnd).trimEnd();
  const length = Math.max(Math.min(range.end, lineStart + lineText.length) - range.start, 1);
  return { file, line, column: range.start - lineStart + 1, length, lineText, range };
}
