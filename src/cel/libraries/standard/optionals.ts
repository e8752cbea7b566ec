import { fail, noSuchOverload } from '../../errors.ts';
import type { Library } from '../../library.ts';
import { Bytes } from '../../values/bytes.ts';
import { isMap, keysOf } from '../../values/maps.ts';
import { numberIn } from '../../values/numbers.ts';
import { Optional } from '../../values/optional.ts';
import { Duration } from '../../values/time.ts';
import { isList, type Value } from '../../values/value.ts';

function isZero(value: Value): boolean {
  if (isList(value)) return value.length === 0;
  if (isMap(value)) return keysOf(value).length === 0;
  if (value instanceof Bytes) return value.value.length === 0;
  if (value instanceof Duration) return value.nanos === 0n;
  return value === null || value === false || value === '' || Number(numberIn(value)) === 0;
}

function unwrap(list: Value[]): Value[] {
  return list
    .map((item) => (item instanceof Optional ? item.value : noSuchOverload()))
    .filter((item) => item !== undefined);
}

export const optionals: Library = {
  functions: {
    'optional.of(A): optional(A)': Optional.of,
    'optional.ofNonZeroValue(A): optional(A)': (value: Value) => Optional.of(isZero(value) ? undefined : value),
    'optional.none(): optional(A)': () => Optional.none,
    'optional.unwrap(list(optional(A))): list(A)': unwrap,
    '<list(optional(A))>.unwrapOpt(): list(A)': unwrap,
    '<optional(A)>.hasValue(): bool': ({ value }: Optional) => value !== undefined,
    '<optional(A)>.value(): A': ({ value }: Optional) =>
      value === undefined ? fail('optional.none() dereference') : value,
    '<optional(A)>.or(optional(A)): optional(A)': (first: Optional, second: Optional) =>
      first.value === undefined ? second : first,
    '<optional(A)>.orValue(A): A': ({ value }: Optional, fallback: Value) => (value === undefined ? fallback : value),
    '<list(A)>.first(): optional(A)': (list: Value[]) => Optional.of(list[0]),
    '<list(A)>.last(): optional(A)': (list: Value[]) => Optional.of(list.at(-1)),
  },
};
