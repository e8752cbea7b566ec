import { isObject, type Json, type JsonObject } from '../values/json.ts';

/** Zero is true. Null, false and whatever is empty are not. */
export function isTruthy(value: Json | undefined): boolean {
  if (typeof value !== 'object') return value !== undefined && value !== false && value !== '';
  if (Array.isArray(value)) return value.length > 0;
  for (const _ in value) return true;
  return false;
}

/** By code point, as Go orders text. JavaScript's own order puts emoji before U+E000. */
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

export function typeName(value: Json): string {
  if (value === null) return 'null';
  if (Array.isArray(value)) return 'array';
  if (isObject(value)) return 'object';
  return typeof value === 'bigint' ? 'number' : typeof value;
}
