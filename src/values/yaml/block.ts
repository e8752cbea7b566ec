import type { Json, JsonObject } from '../json.ts';
import { MAX_DEPTH, type Span } from '../text-error.ts';
import { readPlainScalar } from './scalars.ts';

const KEY = /^(?:[A-Za-z_]|[=+^<]?\()[\w./()*-]{0,400}$/;
const QUOTED = /^(?:"[^"\\]*"|'[^']*')$/;
const INDICATOR = /^(?:[?:,[\]{}#&*!|>'"%@`]|-(?: |$))/;
const FLOW_ITEM = /"[^"\\]*"|'[^']*'|[\w/][\w./-]*/g;
const FLOW_LIST = new RegExp(`^\\[ *(?:${FLOW_ITEM.source})(?:, *(?:${FLOW_ITEM.source})){0,100} *\\]$`);
const TEXT_BLOCK = /^[|>]-?$/;
const START = /---(?: +#.*| *)(?![^\n])/y;
const [NEWLINE, SPACE, HASH, DASH, COLON] = [0x0a, 0x20, 0x23, 0x2d, 0x3a];

/** Says which characters may be in a word, and which of those may also start or end one. */
const [IN_WORD, AT_EDGE] = [1, 2];
const WORD_CHARACTERS = Uint8Array.from({ length: 128 }, (_, code) => {
  const character = String.fromCharCode(code);
  return /[\w/]/.test(character) ? AT_EDGE : /[.:@-]/.test(character) ? IN_WORD : 0;
});

/** Documents repeat their keys, so each is kept at its hash. It then needs no new string, and no second check. */
const KEY_SLOTS = 4096;
const knownKeys = Array.from({ length: KEY_SLOTS }, () => '');

/** Bytes are several times quicker to scan than a string is. A text that fits is read in this buffer. */
const sharedBytes = new Uint8Array(64 * 1024);
const encoder = new TextEncoder();

const OTHER_STYLE = Symbol('other style');

/** Told where each key and list item starts, and where its value is written if that is on the same line. */
export type EntryListener = (parent: Json, step: string | number, start: number, value?: Span) => void;

/**
 * Reads the YAML of most manifests and policies, several times faster than a full parser: printable ASCII in block
 * maps and lists, with each scalar or short `[a, b]` on one line, or under a `|` or `>`. For anything else, valid or
 * not, it gives undefined.
 */
export function readBlockStyle(text: string, onEntry?: EntryListener): Json | undefined {
  if (/[^\n -~]/.test(text)) return undefined;
  try {
    return new BlockReader(text, onEntry).document();
  } catch (error) {
    if (error === OTHER_STYLE) return undefined;
    throw error;
  }
}

class BlockReader {
  readonly #text: string;
  /** The text, with a line feed after it that ends every scan. */
  readonly #bytes: Uint8Array;
  readonly #onEntry: EntryListener | undefined;
  #at = 0;
  /** The column of `#at` at the start of a node, and -1 at the end of the text. */
  #column = 0;

  constructor(text: string, onEntry: EntryListener | undefined) {
    this.#onEntry = onEntry;
    this.#text = text;
    this.#bytes = text.length < sharedBytes.length ? sharedBytes : new Uint8Array(text.length + 1);
    encoder.encodeInto(text, this.#bytes);
    this.#bytes[text.length] = NEWLINE;
  }

  document(): Json {
    this.#lineAfter(-1);
    START.lastIndex = this.#at;
    if (this.#column === 0 && START.test(this.#text)) this.#lineAfter(START.lastIndex);
    if (this.#column < 0) throw OTHER_STYLE;
    const value = this.#collection(1);
    if (this.#column >= 0) throw OTHER_STYLE;
    return value;
  }

  #collection(depth: number): Json {
    if (depth > MAX_DEPTH) throw OTHER_STYLE;
    const column = this.#column;
    const value = this.#seesDash() ? this.#list(column, depth) : this.#map(column, depth);
    if (this.#column > column) throw OTHER_STYLE;
    return value;
  }

  #list(column: number, depth: number): Json[] {
    const items: Json[] = [];
    while (this.#column === column && this.#seesDash()) {
      const start = skipSpaces(this.#bytes, this.#at + 1);
      this.#column += start - this.#at;
      this.#at = start;
      const isNested = keyAt(this.#text, this.#bytes, start) !== undefined || this.#seesDash();
      if (isNested) this.#onEntry?.(items, items.length, start);
      items.push(isNested ? this.#collection(depth + 1) : this.#value(items, items.length, start, column, depth));
    }
    return items;
  }

  #map(column: number, depth: number): JsonObject {
    const bytes = this.#bytes;
    const map: JsonObject = {};
    while (this.#column === column) {
      const start = this.#at;
      const key = keyAt(this.#text, bytes, start);
      // The full parser reports a repeated key.
      if (key === undefined || (map[key] !== undefined && !this.#onEntry)) throw OTHER_STYLE;
      const at = (this.#at = skipSpaces(bytes, start + key.length + 1));
      if (bytes[at] === NEWLINE || bytes[at] === HASH) {
        this.#onEntry?.(map, key, start);
        this.#lineAfter(endOfLine(bytes, at));
        const isNested = this.#column > column || (this.#column === column && this.#seesDash());
        map[key] = isNested ? this.#collection(depth + 1) : null;
      } else {
        map[key] = this.#value(map, key, start, column, depth);
      }
    }
    return map;
  }

  /** Reads a value that starts on the line of its key or dash. */
  #value(parent: Json, step: string | number, start: number, column: number, depth: number): Json {
    const at = this.#at;
    // Most scalars are one word to the end of the line, and need no search for a comment or a mark.
    const wordEnd = endOfWord(this.#bytes, at);
    const isWord = wordEnd > at && this.#bytes[wordEnd] === NEWLINE;
    const end = isWord ? wordEnd : endOfLine(this.#bytes, wordEnd);
    const rest = this.#text.slice(at, end);
    const written = isWord ? rest : withoutComment(rest);
    this.#onEntry?.(parent, step, start, { start: at, end: at + written.length });
    if (!isWord && TEXT_BLOCK.test(written)) return this.#textBlock(written, end, column);
    this.#lineAfter(end);
    if (isWord) return readPlainScalar(written);
    if (!INDICATOR.test(written)) return plainValue(written);
    // A listener would want the place of each item.
    return !this.#onEntry && depth < MAX_DEPTH && FLOW_LIST.test(written) ? flowList(written) : markedValue(written);
  }

  /** The lines under a `|` or a `>`, of which the first is not blank. */
  #textBlock(header: string, headerEnd: number, column: number): string {
    const bytes = this.#bytes;
    if (headerEnd === this.#text.length) throw OTHER_STYLE;
    const indent = skipSpaces(bytes, headerEnd + 1) - headerEnd - 1;
    if (indent <= column || bytes[headerEnd + 1 + indent] === NEWLINE) throw OTHER_STYLE;
    let value = '';
    let breaks = '';
    let lastFolds = false;
    let end = headerEnd;
    while (end < this.#text.length) {
      const start = end + 1;
      const spaces = skipSpaces(bytes, start) - start;
      const isBlank = bytes[start + spaces] === NEWLINE && spaces <= indent;
      if (!isBlank && spaces < indent) break;
      end = endOfLine(bytes, start);
      if (!isBlank) {
        // Under `>`, the break between two lines that are not indented further is a space, or is lost among others.
        const folds = header.startsWith('>') && spaces === indent;
        value += (folds && lastFolds ? breaks.slice(1) || ' ' : breaks) + this.#text.slice(start + indent, end);
        lastFolds = folds;
        breaks = '';
      }
      breaks += '\n';
    }
    this.#lineAfter(end);
    return header.endsWith('-') ? value : `${value}\n`;
  }

  /** Goes from the end of a line to the next line that is neither blank nor a comment. */
  #lineAfter(lineEnd: number): void {
    const bytes = this.#bytes;
    for (let end = lineEnd; end < this.#text.length; end = endOfLine(bytes, this.#at)) {
      const at = (this.#at = skipSpaces(bytes, end + 1));
      this.#column = at - end - 1;
      if (bytes[at] !== NEWLINE && bytes[at] !== HASH) return;
    }
    this.#column = -1;
  }

  #seesDash(): boolean {
    return this.#bytes[this.#at] === DASH && this.#bytes[this.#at + 1] === SPACE;
  }
}

function skipSpaces(bytes: Uint8Array, from: number): number {
  let at = from;
  while (bytes[at] === SPACE) at++;
  return at;
}

function endOfLine(bytes: Uint8Array, from: number): number {
  let at = from;
  while (bytes[at] !== NEWLINE) at++;
  return at;
}

/** Gives `start` if no word starts there. */
function endOfWord(bytes: Uint8Array, start: number): number {
  if (WORD_CHARACTERS[bytes[start] as number] !== AT_EDGE) return start;
  let at = start + 1;
  while (WORD_CHARACTERS[bytes[at] as number] !== 0) at++;
  return WORD_CHARACTERS[bytes[at - 1] as number] === AT_EDGE ? at : start;
}

/** Gives the plain key that starts here, if one does. */
function keyAt(text: string, bytes: Uint8Array, start: number): string | undefined {
  let end = start;
  let slot = 0;
  for (let byte = bytes[end] as number; byte > SPACE && byte !== COLON; byte = bytes[++end] as number) {
    slot = (slot * 31 + byte) & (KEY_SLOTS - 1);
  }
  if (end === start || bytes[end] !== COLON || (bytes[end + 1] as number) > SPACE) return undefined;
  const known = knownKeys[slot] as string;
  let same = 0;
  while (same < known.length && known.charCodeAt(same) === bytes[start + same]) same++;
  return same === known.length && start + same === end ? known : newKey(text.slice(start, end), slot);
}

function newKey(written: string, slot: number): string | undefined {
  if (!KEY.test(written)) return undefined;
  if (readPlainScalar(written) !== written || written === '__proto__') throw OTHER_STYLE;
  // A slice would keep its whole file alive, and the name of a property is a string of its own.
  return (knownKeys[slot] = Object.keys({ [written]: 0 })[0] as string);
}

function withoutComment(text: string): string {
  const comment = text.indexOf(' #');
  return (comment < 0 ? text : text.slice(0, comment)).trimEnd();
}

function plainValue(written: string): Json {
  if (written === '' || written.endsWith(':') || written.includes(': ')) throw OTHER_STYLE;
  return readPlainScalar(written);
}

function flowList(written: string): Json[] {
  return (written.match(FLOW_ITEM) ?? []).map((item) =>
    QUOTED.test(item) ? item.slice(1, -1) : readPlainScalar(item),
  );
}

function markedValue(written: string): Json {
  if (QUOTED.test(written)) return written.slice(1, -1);
  if (written === '{}') return {};
  if (written === '[]') return [];
  throw OTHER_STYLE;
}
