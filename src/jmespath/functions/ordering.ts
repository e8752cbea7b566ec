import { EvaluationError } from '../../values/errors.ts';
import { isNumeric, type Json } from '../../values/json.ts';
import { compareText, meterSort } from '../../values/text/go-format.ts';
import { define, type Numeric, type ExpressionReference } from './definition.ts';
import { meter } from '../../values/meter.ts';

type Key = string | Numeric;

const ORDERED = 'array[number]|array[string]';
const itself: ExpressionReference = (item) => item;

export const orderingFunctions = [
  define('sort', ['array[string]|array[number]'], 'array', 'texts or numbers in rising order', (items) => {
    meterSort(items.length);
    return items.toSorted(compareKeys);
  }),
  define('sort_by', ['array', 'expref'], 'array', 'items in the rising order of an expression', (items, keyOf) => {
    meterSort(items.length);
    return withKeys(items, keyOf)
      .sort((left, right) => compareKeys(left.key, right.key))
      .map(({ item }) => item);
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

function compareKeys(left: Key, right: Key): number {
  if (typeof left === 'string' && typeof right === 'string') return compareText(left, right);
  return Number(left > right) - Number(left < right);
}

function withKeys(items: readonly Json[], keyOf: ExpressionReference): { item: Json; key: Key }[] {
  meter(5 * items.length);
  const keyed = items.map((item) => ({ item, key: keyOf(item) }));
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
