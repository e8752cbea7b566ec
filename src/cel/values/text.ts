import { formatDouble, isDouble, numberIn } from './numbers.ts';
import { typeNameOf, type Value } from './value.ts';
import { charactersOf } from '../../values/text/characters.ts';

const SURROGATE = /[\uD800-\uDFFF]/;

/** CEL counts and indexes a string by code point. A string without surrogate pairs can be indexed as it is. */
export function codePoints(text: string): string | string[] {
  return SURROGATE.test(text) ? charactersOf(text) : text;
}

export function textOf(points: string | string[]): string {
  return typeof points === 'string' ? points : points.join('');
}

/** A key or an index as an error message shows it. */
export function describeKey(key: Value): string {
  if (typeof key === 'string' || typeof key === 'boolean') return String(key);
  const number = numberIn(key);
  if (number === undefined) return typeNameOf(key);
  return isDouble(key) ? formatDouble(Number(number)) : String(number);
}
