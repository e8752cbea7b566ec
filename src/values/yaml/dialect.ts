// kubectl reads YAML with a Go library that differs from js-yaml in a few places. A manifest must mean here what the
// cluster will receive, so a listener follows js-yaml's parse, corrects those places and refuses what kubectl refuses.
import type { State } from 'js-yaml';
import { deepEqual, isObject, setOwn, type Json, type JsonObject } from '../json.ts';
import type { Span } from '../text-error.ts';
import { MERGE_TAG } from './scalars.ts';
import type { YamlMistake } from './slips.ts';

/** Text that has none of these is read alike by both libraries. */
export const MAY_DIFFER = /<<|\\\/|[&?\t\u007F-\u009F\u2028\u2029]/;

/** A key that a map has twice with different values, by the offsets of both. */
export interface RepeatedKey {
  readonly key: string;
  readonly first: number;
  readonly second: number;
}

interface YamlNode extends Span {
  readonly value: Json;
  readonly isMerge: boolean;
}

const BEFORE_CONTENT = /(?:\s+|#.*|[&!][^\s,\]}]*)*/y;
const COLON = /\s*:/y;

/** kubectl takes U+0085 for a line feed, and drops the spaces around a line or paragraph separator. */
export function withKubectlBreaks(source: string): string {
  if (!/[\u0085\u2028\u2029]/.test(source)) return source;
  const parts = source.replaceAll('\u0085', '\n').split(/([\u2028\u2029])/);
  return parts
    .map((part, at) => (at === 0 ? part : part.replace(/^[ \t]+/, '')))
    .map((part, at) => (at === parts.length - 1 ? part : part.replace(/(?<![ \t])[ \t]+$/, '')))
    .join('');
}

export class DialectListener {
  repeatedKey: RepeatedKey | undefined;
  readonly #source: string;
  readonly #open: { from: number; children: YamlNode[] }[] = [];
  readonly #quotes: Span[] = [];
  readonly #flows: Span[] = [];
  #slip: YamlMistake | undefined;

  constructor(source: string) {
    this.#source = source;
  }

  readonly listen = (event: 'open' | 'close', state: State): void => {
    if (event === 'open') return void this.#open.push({ from: state.position, children: [] });
    const { from = 0, children = [] } = this.#open.pop() ?? {};
    const {
      anchor,
      tag,
      position: end,
      result: value,
    } = state as State & { anchor: string | null; tag: string | null };
    BEFORE_CONTENT.lastIndex = from;
    BEFORE_CONTENT.test(this.#source);
    const start = Math.min(BEFORE_CONTENT.lastIndex, end);
    const node: YamlNode = { start, end, value: value as Json, isMerge: tag === MERGE_TAG };
    const first = start < end ? this.#source[start] : undefined;
    if (anchor && !/^[\w-]+$/.test(anchor)) {
      this.#refuse(this.#source.indexOf('&', from), 'an anchor has only letters, digits, - and _', 'rename it');
    }
    if (children.length === 0 && (first === '"' || first === "'")) this.#quotes.push(node);
    if (first === '[' || first === '{') this.#checkFlow(node, children);
    if (isObject(node.value)) this.#correctMap(node.value, children);
    this.#open.at(-1)?.children.push(node);
  };

  /** The first thing that kubectl would refuse. Call this after the parse. */
  refusal(): YamlMistake | undefined {
    const source = this.#source;
    for (const { start, end } of source.includes('\\/') ? this.#quotes : []) {
      const escapes = source[start] === '"' ? [...source.slice(start, end).matchAll(/\\[^]/g)] : [];
      const slash = escapes.find(([escape]) => escape === '\\/');
      if (slash) this.#refuse(start + slash.index, 'kubectl does not know the escape \\/', 'write a plain /');
    }
    const control = source.search(/[\u007F-\u009F]/);
    if (control >= 0)
      this.#refuse(control, 'kubectl refuses control characters', 'write it as an escape, such as "\\x7F"');
    const separator = firstOutside(source, /[\u2028\u2029]/g, this.#quotes);
    if (separator !== undefined) {
      this.#refuse(separator, 'kubectl takes this unseen character for a line break', 'remove it, or write "\\u2028"');
    }
    const tab = firstOutside(source, /^\t/gm, [...this.#quotes, ...this.#flows]);
    if (tab !== undefined) this.#refuse(tab, 'kubectl refuses a line that starts with a tab', 'remove the tab');
    return this.#slip;
  }

  #checkFlow(flow: YamlNode, items: readonly YamlNode[]): void {
    this.#flows.push(flow);
    for (const { start, end, value } of items) {
      if (typeof value === 'string' && value.includes('?') && !/^["'*]/.test(this.#source.slice(start, end))) {
        this.#refuse(start, 'within [ ] or { }, a value that holds ? must be quoted', `write ${JSON.stringify(value)}`);
      }
    }
  }

  /** In kubectl each entry overrides those above it, and so does a merge key. In js-yaml a merge overrides nothing. */
  #correctMap(map: JsonObject, children: readonly YamlNode[]): void {
    const written = new Map<string, { at: number; value: Json }>();
    for (let index = 0; index + 1 < children.length; index++) {
      const key = children[index] as YamlNode;
      COLON.lastIndex = key.end;
      if (!COLON.test(this.#source)) continue;
      const { value } = children[++index] as YamlNode;
      if (key.isMerge) {
        for (const source of [value].flat().reverse()) {
          for (const [name, item] of Object.entries(source as JsonObject)) setOwn(map, name, item);
        }
      } else if (typeof key.value !== 'object') {
        const name = String(key.value);
        const earlier = written.get(name);
        if (earlier && !this.repeatedKey && !isSameScalar(earlier.value, value)) {
          this.repeatedKey = { key: name, first: earlier.at, second: key.start };
        }
        written.set(name, { at: key.start, value });
        setOwn(map, name, value);
      }
    }
  }

  #refuse(at: number, reason: string, fix: string): void {
    if (!this.#slip || at < this.#slip.at) this.#slip = { at, reason, fix };
  }
}

function isSameScalar(left: Json, right: Json): boolean {
  return typeof left !== 'object' && deepEqual(left, right);
}

function firstOutside(source: string, pattern: RegExp, spans: readonly Span[]): number | undefined {
  const sorted = spans.toSorted((left, right) => left.start - right.start);
  let next = 0;
  let coveredUntil = 0;
  for (const { index } of source.matchAll(pattern)) {
    for (let span = sorted[next]; span && span.start <= index; span = sorted[++next]) {
      coveredUntil = Math.max(coveredUntil, span.end);
    }
    if (index >= coveredUntil) return index;
  }
  return undefined;
}
