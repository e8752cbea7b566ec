import type { Library } from '../../library.ts';
import { compare, equals, includes, ORDERED_TYPES } from '../../values/compare.ts';
import { entryOf, type MapValue } from '../../values/maps.ts';
import { double } from '../../values/numbers.ts';
import type { Value } from '../../values/value.ts';

const NUMBERS = ['int', 'uint', 'double'];

function ordering(symbol: string, holds: (order: number) => boolean): [string, (a: Value, b: Value) => boolean][] {
  const restore = (type: string, value: Value): Value => (type === 'double' ? double(value as number) : value);
  const pairs = ORDERED_TYPES.flatMap((left) =>
    (NUMBERS.includes(left) ? NUMBERS : [left]).map((right) => [left, right] as const),
  );
  return pairs.map(([left, right]) => [
    `_${symbol}_(${left}, ${right}): bool`,
    (a, b) => holds(compare(restore(left, a), restore(right, b))),
  ]);
}

export const comparison: Library = {
  get functions() {
    return {
      '_==_(A, A): bool': equals,
      '_!=_(A, A): bool': (a: Value, b: Value) => !equals(a, b),
      '!_(bool): bool': (a: boolean) => !a,
      '_?_:_(bool, A, A): A': (test: boolean, a: Value, b: Value) => (test ? a : b),
      '@in(A, list(A)): bool': (item: Value, list: Value[]) => includes(list, item),
      '@in(A, map(A, B)): bool': (key: Value, map: MapValue) => entryOf(map, key) !== undefined,
      ...Object.fromEntries([
        ...ordering('<', (order) => order < 0),
        ...ordering('<=', (order) => order <= 0),
        ...ordering('>', (order) => order > 0),
        ...ordering('>=', (order) => order >= 0),
      ]),
    };
  },
};
