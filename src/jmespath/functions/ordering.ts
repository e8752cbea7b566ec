import { EvaluationError } from '../../values/errors.ts';
import { isNumeric, type Json } from '../../values/json.ts';
import { compareText, meterSort } from '../../values/text/go-format.ts';
import { define, type Numeric, type ExpressionReference } from './definition.ts';
import { isLongLoop, loopInParts, sortInParts } from '../../values/long-loops.ts';
import { meter } from '../../values/meter.ts';

type Key = string | Numeric;

const ORDERED = 'array[number]|array[string]';
const itself: ExpressionReference = (item) => item;

export const orderingFunctions = [
  define('sort', ['array[string]|array[number]'], 'array', 'texts or numbers in rising order', (items) => {
    return sorted(items, compareKeys);
  }),
  define('sort_by', ['array', 'expref'], 'array', 'items in the rising order of an expression', (items, keyOf) => {
    const ordered = sorted(withKeys(items, keyOf), (left, right) => compareKeys(left.key, right.key));
    return mapped(ordered, 'items', ({ item }) => item);
  }),
  define('max', [ORDERED], 'number|string', 'the largest item, or null', (items) => extreme(items, itself, 1)),
  define('min', [ORDERED], 'number|string', 'the smallest item, or null', (items) => extreme(items, itself, -1)),
  define('max_by', ['array', 'expref'], 'any', 'the item for which an expression is largest', (items, keyOf) =>
    extreme(items, keyOf, 1),
  ),
  define('min_by', ['array', 'expref'], 'any', 'the item for which an expression is smallest', (items, keyOf) =>
    extreme(items, keyOf, -1),
  ),
];

function sorted<T>(items: readonly T[], compare: (left: T, right: T) => number): T[] {
  if (isLongLoop(items)) return sortInParts(items, compare);
  meterSort(items.length);
  return items.toSorted(compare);
}

function mapped<T, R>(items: readonly T[], key: string, step: (item: T) => R): R[] {
  if (isLongLoop(items)) return loopInParts(items, key, (from, to) => items.slice(from, to).map(step));
  meter(5 * items.length);
  return items.map(step);
}

function compareKeys(left: Key, right: Key): number {
  if (typeof left === 'string' && typeof right === 'string') return compareText(left, right);
  return Number(left > right) - Number(left < right);
}

function withKeys(items: readonly Json[], keyOf: ExpressionReference): { item: Json; key: Key }[] {
  const keyed = mapped(items, `keys ${keyOf.place}`, (item) => ({ item, key: keyOf(item) }));
  if (keyed.every(({ key }) => typeof key === 'string') || keyed.every(({ key }) => isNumeric(key))) {
    return keyed as { item: Json; key: Key }[];
  }
  throw new EvaluationError('invalid type, the keys to order by must be all numbers or all strings');
}

function extreme(items: readonly Json[], keyOf: ExpressionReference, direction: 1 | -1): Json {
  if (items.length === 0) return null;
  return withKeys(items, keyOf).reduce((best, next) => (compareKeys(next.key, best.key) === direction ? next : best))
    .item;
}
