import { isObject, type Json } from '../values/json.ts';
import { sortedEntries } from './semantics.ts';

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

/** As Go's `%v` shows a value in an error. */
export function formatGoValue(value: Json): string {
  if (Array.isArray(value)) return `[${value.map(formatGoValue).join(' ')}]`;
  if (!isObject(value)) return String(value ?? '<nil>');
  const entries = sortedEntries(value).map(([key, item]) => `${key}:${formatGoValue(item)}`);
  return `map[${entries.join(' ')}]`;
}

function escapeCharacter(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
}
