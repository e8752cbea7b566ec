import { isObject, type Json, type JsonObject } from '../json.ts';

/** Compares by code point, as Go does. JavaScript's own order puts emoji before U+E000. */
export function compareText(left: string, right: string): number {
  if (left === right) return 0;
  let at = 0;
  while (left.charCodeAt(at) === right.charCodeAt(at)) at++;
  return (left.codePointAt(at) ?? -1) < (right.codePointAt(at) ?? -1) ? -1 : 1;
}

/** Go gives a map's entries in a random order, so any fixed one is compatible. */
export function sortedEntries(object: JsonObject): [string, Json][] {
  return Object.entries(object).sort(([left], [right]) => compareText(left, right));
}

/** JSON as Go writes it: keys sorted, and the characters that matter to HTML escaped. */
export function formatGoJson(value: Json, indent = '', margin = indent && '\n'): string {
  if (typeof value === 'string') return JSON.stringify(value).replace(/[<>&\u2028\u2029]/g, escapeCharacter);
  if (typeof value !== 'object' || value === null) return String(value);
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
  if (Array.isArray(value)) return `[${value.map(formatGoValue).join(' ')}]`;
  if (!isObject(value)) return String(value ?? '<nil>');
  const entries = sortedEntries(value).map(([key, item]) => `${key}:${formatGoValue(item)}`);
  return `map[${entries.join(' ')}]`;
}

function escapeCharacter(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
}
