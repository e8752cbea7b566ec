import { fail, noSuchOverload } from '../../errors.ts';
import type { Library } from '../../library.ts';
import { compare, equals, ORDERED_TYPES } from '../../values/compare.ts';
import { double, isDouble, numberIn, Uint, uint } from '../../values/numbers.ts';
import { Duration } from '../../values/time.ts';
import { isInt, type Value } from '../../values/value.ts';
import { addInts } from '../standard/arithmetic.ts';

function add(a: Value, b: Value): Value {
  if (isInt(a) && isInt(b)) return addInts(a, b);
  if (isDouble(a) && isDouble(b)) return double(Number(numberIn(a)) + Number(numberIn(b)));
  if (a instanceof Uint && b instanceof Uint) return uint(a.value + b.value);
  return a instanceof Duration && b instanceof Duration ? new Duration(a.nanos + b.nanos) : noSuchOverload();
}

function sumFrom(zero: Value): (list: Value[]) => Value {
  return (list) => list.reduce(add, zero);
}

function extreme(name: string, direction: number): (list: Value[]) => Value {
  return (list) => {
    if (list.length === 0) fail(`${name} called on empty list`);
    return list.reduce((best, item) => (compare(item, best) === direction ? item : best));
  };
}

function isSorted(list: Value[]): boolean {
  return list.every((item, at) => at === 0 || compare(list[at - 1] as Value, item) <= 0);
}

export const lists: Library = {
  get functions() {
    return {
      ...Object.fromEntries(
        ORDERED_TYPES.flatMap((type) => [
          [`<list(${type})>.isSorted(): bool`, isSorted],
          [`<list(${type})>.min(): ${type}`, extreme('min', -1)],
          [`<list(${type})>.max(): ${type}`, extreme('max', 1)],
        ]),
      ),
      '<list(int)>.sum(): int': sumFrom(0),
      '<list(uint)>.sum(): uint': sumFrom(new Uint(0n)),
      '<list(double)>.sum(): double': sumFrom(double(0)),
      '<list(duration)>.sum(): duration': sumFrom(new Duration(0n)),
      '<list(A)>.indexOf(A): int': (list: Value[], value: Value) => list.findIndex((item) => equals(item, value)),
      '<list(A)>.lastIndexOf(A): int': (list: Value[], value: Value) =>
        list.findLastIndex((item) => equals(item, value)),
    };
  },
};
