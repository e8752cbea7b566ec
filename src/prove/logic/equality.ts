// What JMESPath and CEL agree on: when two values are equal, and how large one is.
import { equals } from '../../cel/values/compare.ts';
import { numberIn } from '../../cel/values/numbers.ts';
import { describe, predicate, totalCall } from './calls.ts';
import { all, and, FALSE, TRUE, truth } from './formula.ts';
import { atLeast, every, isEmpty, itemAt, itemsOf, listOf, tally } from './lists.ts';
import { entryOf, keysOf } from './maps.ts';
import { equalNumbers } from './numbers.ts';
import { naming } from './place.ts';
import { equalTexts, lengthOf } from './text.ts';
import type { Cases, Formula, Place, Shape } from './types.ts';
import { constant, holds, isNumber, isPresent, known, typeOf } from './value.ts';

/** Turns a CEL literal such as `2.0` or `2u` into the plain number that it equals. */
export function plainNumber(shape: Shape): Shape {
  const number = shape.kind === 'constant' ? numberIn(shape.value) : undefined;
  if (number === undefined || Number.isNaN(number)) return shape;
  return constant(Number.isSafeInteger(Number(number)) ? Number(number) : number);
}

/** Whether the logic knows nothing of the value, not even its type. */
export function isOpaque(shape: Shape): boolean {
  return (shape.kind === 'term' || shape.kind === 'constant') && typeOf(shape) === 'other';
}

export function equal(one: Shape, other: Shape, place: Place): Formula {
  if (one.kind === 'constant' && other.kind === 'constant') return truth(equals(one.value, other.value));
  const [left, right] = [plainNumber(one), plainNumber(other)];
  if (isOpaque(left) || isOpaque(right)) return unknownEquality(left, right, place);
  if (left === right) return TRUE;
  if (isNumber(left) && isNumber(right)) return equalNumbers(left, right);
  if (left.kind === 'optional' || right.kind === 'optional') {
    if (left.kind !== 'optional' || right.kind !== 'optional') return FALSE;
    return left.content && right.content
      ? equal(left.content, right.content, place)
      : truth(left.content === right.content);
  }
  const type = typeOf(left);
  if (type !== typeOf(right)) return FALSE;
  if (type === 'string') return equalTexts(left, right);
  if (type === 'list')
    return equalLists(left, right, place) ?? equalLists(right, left, place) ?? unknownEquality(left, right, place);
  if (type !== 'map') return FALSE;
  if (![left, right].some(({ kind }) => kind === 'constant') && ![left, right].every(holdsTexts))
    return unknownEquality(left, right, place);
  return and(isSubmap(left, right, place), isSubmap(right, left, place));
}

export function equalCases(left: Cases, right: Cases, place: Place): Formula {
  return holds(left, (one) =>
    holds(right, (other) =>
      one.kind === 'absent' || other.kind === 'absent' ? one.kind === other.kind : equal(one, other, place),
    ),
  );
}

/** Whether `whole` has every entry of `part`. */
export function isSubmap(part: Shape, whole: Shape, place: Place): Formula {
  return every(keysOf(part), (keys) =>
    holds(keys, (key) => {
      const mine = entryOf(part, key);
      return -and(isPresent(mine), -equalCases(mine, entryOf(whole, key), place));
    }),
  );
}

/** Only maps of texts, such as labels, are compared entry by entry. A struct may be too deep for that. */
function holdsTexts(map: Shape): boolean {
  const base = map.kind === 'term' ? map.term : map.kind === 'map' ? map.base : undefined;
  const values = base?.schema?.additionalProperties;
  return !base || (typeof values === 'object' && values.type !== 'object' && values.type !== 'array');
}

function equalLists(list: Shape, literal: Shape, place: Place): Formula | undefined {
  if (list.kind === 'list' && list.isLiteral && literal.kind === 'list' && literal.isLiteral) {
    const pairs = list.segments.map((_, at) =>
      equalCases(itemAt(list, at) as Cases, itemAt(literal, at) as Cases, place),
    );
    return and(truth(pairs.length === literal.segments.length), ...pairs);
  }
  if (literal.kind !== 'constant' || !Array.isArray(literal.value)) return undefined;
  const wanted = literal.value;
  if (wanted.length === 0) return isEmpty(itemsOf(list));
  const items = [...wanted, undefined].map((_, at) => itemAt(list, at));
  if (items.includes(undefined)) return undefined;
  return all(
    (items as Cases[]).map((item, at) =>
      at < wanted.length ? equalCases(item, known(wanted[at] ?? null), place) : -isPresent(item),
    ),
  );
}

function unknownEquality(left: Shape, right: Shape, place: Place): Formula {
  const args = describe(left) < describe(right) ? [left, right] : [right, left];
  return predicate('equal', equals, naming(place, 'a comparison of two whole values'), args);
}

/** Gives the size of a text, a list or a map. */
export function sizeOf(shape: Shape, place: Place): Shape {
  if (typeOf(shape) === 'string') return lengthOf(shape, place);
  if (shape.kind === 'term' && shape.term.hints.size) return shape.term.hints.size;
  if (shape.kind === 'constant') return constant(Object.keys(shape.value as object).length);
  const segments = typeOf(shape) === 'list' ? itemsOf(shape) : keysOf(shape);
  const hints = { atLeast: (count: number) => atLeast(segments, count), counted: segments };
  const run = (list: unknown[]): number => list.length;
  return totalCall('integer', { name: 'size', run, place: naming(place, 'the exact size of a list'), hints }, [
    listOf(tally(segments)),
  ]);
}
