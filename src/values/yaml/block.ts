import type { Json, JsonObject } from '../json.ts';
import { MAX_DEPTH, type Span } from '../text-error.ts';
import { readPlainScalar } from './scalars.ts';

const KEY = /(?:[A-Za-z_]|[=+^<]?\()[\w./()*-]{0,400}:(?![^ \n])/y;
const QUOTED = /^(?:"[^"\\]*"|'[^']*')$/;
const INDICATOR = /^(?:[?:,[\]{}#&*!|>'"%@`]|-(?: |$))/;
/** A scalar that is one word to the end of its line, as most are, and needs no search for a comment or a mark. */
const WORD = /[\w/](?:[\w./:@-]*[\w/])?(?![^\n])/y;
const TEXT_BLOCK = /^[|>]-?$/;
const START = /---(?: +#.*| *)(?![^\n])/y;
const [SPACE, HASH, DASH] = [0x20, 0x23, 0x2d];

const MAX_KNOWN_KEYS = 4096;
/** Documents repeat their keys, and an object takes a key much sooner if it is the very string that it has seen. */
const knownKeys = new Map<string, string>();

const OTHER_STYLE = Symbol('other style');

/** Told where each key and list item starts, and where its value is written if that is on the same line. */
export type EntryListener = (parent: Json, step: string | number, start: number, value?: Span) => void;

/**
 * Reads the YAML of most manifests and policies, several times faster than a full parser: printable ASCII in block
 * maps and lists, with each scalar on one line or in an even block. For anything else, valid or not, it gives undefined.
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
  readonly #onEntry: EntryListener | undefined;
  #at = 0;
  #lineEnd = -1;
  /** The column of `#at` at the start of a node, and -1 at the end of the text. */
  #column = 0;

  constructor(text: string, onEntry: EntryListener | undefined) {
    this.#onEntry = onEntry;
    this.#text = text;
  }

  document(): Json {
    this.#nextLine();
    if (this.#column === 0 && this.#sees(START)) this.#nextLine();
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
      const dash = this.#at;
      this.#skipSpaces(dash + 1);
      this.#column += this.#at - dash;
      const isNested = this.#sees(KEY) || this.#seesDash();
      if (isNested) this.#onEntry?.(items, items.length, this.#at);
      items.push(isNested ? this.#collection(depth + 1) : this.#scalar(items, items.length, this.#at, column));
    }
    return items;
  }

  #map(column: number, depth: number): JsonObject {
    const map: JsonObject = {};
    while (this.#column === column) {
      if (!this.#sees(KEY)) throw OTHER_STYLE;
      const start = this.#at;
      const written = this.#text.slice(start, KEY.lastIndex - 1);
      const key = knownKeys.get(written) ?? newKey(written);
      // The full parser reports a repeated key.
      if (map[key] !== undefined && !this.#onEntry) throw OTHER_STYLE;
      this.#skipSpaces(KEY.lastIndex);
      if (this.#hasContent()) {
        map[key] = this.#scalar(map, key, start, column);
      } else {
        this.#onEntry?.(map, key, start);
        this.#nextLine();
        const isNested = this.#column > column || (this.#column === column && this.#seesDash());
        map[key] = isNested ? this.#collection(depth + 1) : null;
      }
    }
    return map;
  }

  #scalar(parent: Json, step: string | number, start: number, column: number): Json {
    const isWord = this.#sees(WORD);
    const rest = this.#text.slice(this.#at, this.#lineEnd);
    const written = isWord ? rest : withoutComment(rest);
    this.#onEntry?.(parent, step, start, { start: this.#at, end: this.#at + written.length });
    const value = isWord ? readPlainScalar(written) : this.#otherScalar(written, column);
    this.#nextLine();
    return value;
  }

  #otherScalar(written: string, column: number): Json {
    if (!INDICATOR.test(written)) return plainValue(written);
    return TEXT_BLOCK.test(written) ? this.#textBlock(written, column) : markedValue(written);
  }

  /** The lines under a `|` or a `>`, where none is blank and all are indented alike. */
  #textBlock(header: string, column: number): string {
    const text = this.#text;
    const lines: string[] = [];
    let indent: number | undefined;
    for (;;) {
      const start = this.#lineEnd + 1;
      let at = start;
      while (text.charCodeAt(at) === SPACE) at++;
      const end = text.indexOf('\n', at);
      if (at === end || (at > start && end < 0)) throw OTHER_STYLE;
      if (at - start <= column) break;
      if (at - start !== (indent ??= at - start)) throw OTHER_STYLE;
      lines.push(text.slice(at, end));
      this.#lineEnd = end;
    }
    if (lines.length === 0) throw OTHER_STYLE;
    return lines.join(header.startsWith('|') ? '\n' : ' ') + (header.endsWith('-') ? '' : '\n');
  }

  /** Goes to the next line that is neither blank nor a comment. */
  #nextLine(): void {
    const text = this.#text;
    while (this.#lineEnd < text.length) {
      const start = this.#lineEnd + 1;
      const end = text.indexOf('\n', start);
      this.#lineEnd = end < 0 ? text.length : end;
      this.#skipSpaces(start);
      this.#column = this.#at - start;
      if (this.#hasContent()) return;
    }
    this.#column = -1;
  }

  #skipSpaces(from: number): void {
    let at = from;
    while (at < this.#lineEnd && this.#text.charCodeAt(at) === SPACE) at++;
    this.#at = at;
  }

  #hasContent(): boolean {
    return this.#at < this.#lineEnd && this.#text.charCodeAt(this.#at) !== HASH;
  }

  #seesDash(): boolean {
    return this.#text.charCodeAt(this.#at) === DASH && this.#text.charCodeAt(this.#at + 1) === SPACE;
  }

  #sees(pattern: RegExp): boolean {
    pattern.lastIndex = this.#at;
    return pattern.test(this.#text);
  }
}

function newKey(written: string): string {
  if (readPlainScalar(written) !== written || written === '__proto__') throw OTHER_STYLE;
  // A slice would keep its whole file alive, and the name of a property is a string of its own.
  const key = Object.keys({ [written]: 0 })[0] as string;
  if (knownKeys.size >= MAX_KNOWN_KEYS) knownKeys.clear();
  knownKeys.set(key, key);
  return key;
}

function withoutComment(text: string): string {
  const comment = text.indexOf(' #');
  return (comment < 0 ? text : text.slice(0, comment)).trimEnd();
}

function plainValue(written: string): Json {
  if (written === '' || written.endsWith(':') || written.includes(': ')) throw OTHER_STYLE;
  return readPlainScalar(written);
}

function markedValue(written: string): Json {
  if (QUOTED.test(written)) return written.slice(1, -1);
  if (written === '{}') return {};
  if (written === '[]') return [];
  throw OTHER_STYLE;
}
