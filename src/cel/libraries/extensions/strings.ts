import { chargeText } from '../../cost.ts';
import { fail } from '../../errors.ts';
import type { Library } from '../../library.ts';
import { codePoints, textOf } from '../../values/text.ts';
import { type Int, typeNameOf, type Value } from '../../values/value.ts';
import { meter } from '../../../values/meter.ts';
import { charactersOf } from '../../../values/text/characters.ts';

const ESCAPES = new Map(Array.from('\x07\b\f\n\r\t\v\\"', (character, at) => [character, `\\${'abfnrtv\\"'[at]}`]));

export function quote(text: string): string {
  return `"${charactersOf(text)
    .map((character) => ESCAPES.get(character) ?? character)
    .join('')}"`;
}

function position(index: Int, length: number): number {
  return index < 0 || index > length ? fail(`index out of range: ${index}`) : Number(index);
}

function substring(text: string, start: Int, end?: Int): string {
  const points = codePoints(text);
  if (end !== undefined && start > end) fail(`invalid substring range. start: ${start}, end: ${end}`);
  return textOf(points.slice(position(start, points.length), position(end ?? points.length, points.length)));
}

/** A search whose start and result count code points. As in Kubernetes, a start past the end finds nothing. */
function search(find: (text: string, part: string, from?: number) => number): (...args: never[]) => Value {
  return (text: string, part: string, from?: Int) => {
    const points = codePoints(text);
    if (from !== undefined && part === '') return from;
    if (from !== undefined && from >= points.length) return -1;
    const start = from === undefined ? undefined : textOf(points.slice(0, position(from, points.length))).length;
    const found = find(text, part, start);
    return found < 0 ? -1 : codePoints(text.slice(0, found)).length;
  };
}

/** Splits into at most `limit` pieces, the last of which holds the rest. A negative limit means no limit. */
function split(text: string, separator: string, limit: Int = -1): string[] {
  if (limit === 0) return [];
  const pieces = separator === '' ? charactersOf(text) : text.split(separator);
  if (limit < 0 || limit >= pieces.length) return pieces;
  const rest = pieces.splice(Number(limit) - 1);
  return [...pieces, rest.join(separator)];
}

function join(list: readonly Value[], separator = ''): string {
  let length = separator.length * list.length;
  for (const item of list)
    length += typeof item === 'string' ? item.length : fail(`join: invalid input: ${typeNameOf(item)}`);
  chargeText(length);
  return list.join(separator);
}

function replace(text: string, old: string, replacement: string, limit: Int = -1): string {
  const pieces = old === '' ? ['', ...charactersOf(text), ''] : text.split(old);
  meter(3 * pieces.length);
  const rest = limit < 0 ? [] : pieces.splice(Number(limit) + 1);
  return [join(pieces, replacement), ...rest].join(old);
}

function replaceRuns(text: string, runs: RegExp, change: (run: string) => string): string {
  meter(2 * text.length);
  return text.replace(runs, change);
}

function trim(text: string): string {
  // Go counts U+0085 as white space and U+FEFF not, unlike JavaScript.
  const space = /\p{White_Space}/u;
  let [start, end] = [0, text.length];
  while (start < end && space.test(text.charAt(start))) start++;
  while (start < end && space.test(text.charAt(end - 1))) end--;
  return text.slice(start, end);
}

const indexOf = search((text, part, from) => text.indexOf(part, from));
const lastIndexOf = search((text, part, from) => text.lastIndexOf(part, from));

export const strings: Library = {
  functions: {
    '<string>.charAt(int): string': (text: string, index: Int) => {
      const points = codePoints(text);
      return points[position(index, points.length)] ?? '';
    },
    '<string>.indexOf(string): int': indexOf,
    '<string>.indexOf(string, int): int': indexOf,
    '<string>.lastIndexOf(string): int': lastIndexOf,
    '<string>.lastIndexOf(string, int): int': lastIndexOf,
    '<string>.lowerAscii(): string': (text: string) => replaceRuns(text, /[A-Z]+/g, (run) => run.toLowerCase()),
    '<string>.upperAscii(): string': (text: string) => replaceRuns(text, /[a-z]+/g, (run) => run.toUpperCase()),
    '<string>.replace(string, string): string': replace,
    '<string>.replace(string, string, int): string': replace,
    '<string>.split(string): list(string)': split,
    '<string>.split(string, int): list(string)': split,
    '<string>.substring(int): string': substring,
    '<string>.substring(int, int): string': substring,
    '<string>.trim(): string': trim,
    '<list(string)>.join(): string': join,
    '<list(string)>.join(string): string': join,
    'strings.quote(string): string': quote,
  },
};
