import { isObject, type Json, type JsonObject } from '../json.ts';
import { meter } from '../meter.ts';

const HTML_CHARACTERS = /[<>&\u2028\u2029]/g;
const UNITS_FOR_AN_ITEM = 5;

/** Compares by code point, as Go does. JavaScript's own order puts emoji before U+E000. */
export function compareText(left: string, right: string): number {
  if (left === right) return 0;
  let at = 0;
  while (left.charCodeAt(at) === right.charCodeAt(at)) at++;
  if (at > 100) meter(at >> 3);
  return (left.codePointAt(at) ?? -1) < (right.codePointAt(at) ?? -1) ? -1 : 1;
}

/** Call this before a sort, so that a long one is announced as one operation. */
export function meterSort(count: number): void {
  meter(2 * count * (32 - Math.clz32(count)));
}

export function sortedKeys(object: JsonObject): string[] {
  const keys = Object.keys(object);
  meterSort(keys.length);
  return keys.sort(compareText);
}

/** Go gives a map's entries in a random order, so any fixed one is compatible. */
export function sortedEntries(object: JsonObject): [string, Json][] {
  return sortedKeys(object).map((key) => [key, object[key] as Json]);
}

/** JSON as Go writes it: keys sorted, and the characters that matter to HTML escaped. */
export function formatGoJson(value: Json, indent = '', margin = indent && '\n'): string {
  if (typeof value === 'string') return quote(value);
  if (typeof value !== 'object' || value === null) return String(value);
  if (Array.isArray(value)) meter(UNITS_FOR_AN_ITEM * value.length);
  const inner = margin + indent;
  const parts = Array.isArray(value)
    ? value.map((item) => formatGoJson(item, indent, inner))
    : sortedEntries(value).map(
        ([key, item]) => `${formatGoJson(key)}:${indent && ' '}${formatGoJson(item, indent, inner)}`,
      );
  const body = parts.length === 0 ? '' : inner + parts.join(`,${inner}`) + margin;
  return Array.isArray(value) ? `[${body}]` : `{${body}}`;
}

/** Formats a value as Go's `%v` shows it in an error. */
export function formatGoValue(value: Json): string {
  if (typeof value === 'string') return value;
  if (Array.isArray(value)) return `[${formatGoValues(value).join(' ')}]`;
  if (!isObject(value)) return String(value ?? '<nil>');
  const entries = sortedEntries(value).map(([key, item]) => `${key}:${formatGoValue(item)}`);
  return `map[${entries.join(' ')}]`;
}

export function formatGoValues(items: readonly Json[]): string[] {
  meter(UNITS_FOR_AN_ITEM * items.length);
  return items.map(formatGoValue);
}

function quote(text: string): string {
  const isPlain = text.search(HTML_CHARACTERS) < 0;
  meter(isPlain ? text.length >> 3 : 4 * text.length);
  return isPlain ? JSON.stringify(text) : JSON.stringify(text).replace(HTML_CHARACTERS, escapeCharacter);
}

function escapeCharacter(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
}
