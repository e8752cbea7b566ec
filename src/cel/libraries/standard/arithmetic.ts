import { fail } from '../../errors.ts';
import type { Library } from '../../library.ts';
import { Bytes } from '../../values/bytes.ts';
import { int, MIN_INT, type Uint, uint } from '../../values/numbers.ts';
import type { Int, Value } from '../../values/value.ts';

/** Works in doubles while they are exact. Adding zero turns -0 into 0. */
function integers(
  quick: (a: number, b: number) => number,
  exact: (a: bigint, b: bigint) => bigint,
): (a: Int, b: Int) => Int {
  return (a: Int, b: Int): Int => {
    const result = typeof a === 'number' && typeof b === 'number' ? quick(a, b) : Number.NaN;
    return Number.isSafeInteger(result) ? result + 0 : int(exact(BigInt(a), BigInt(b)));
  };
}

export const addInts = integers(
  (a, b) => a + b,
  (a, b) => a + b,
);

function quotient(a: bigint, b: bigint): bigint {
  return b === 0n ? fail('division by zero') : a / b;
}

function remainder(a: bigint, b: bigint): bigint {
  if (a === MIN_INT && b === -1n) fail('integer overflow');
  return b === 0n ? fail('modulus by zero') : a % b;
}

function concatenate({ value: left }: Bytes, { value: right }: Bytes): Bytes {
  const joined = new Uint8Array(left.length + right.length);
  joined.set(left);
  joined.set(right, left.length);
  return new Bytes(joined);
}

export const arithmetic: Library = {
  functions: {
    '_+_(string, string): string': (a: string, b: string) => a + b,
    '_+_(int, int): int': addInts,
    '_+_(list(A), list(A)): list(A)': (a: Value[], b: Value[]) => a.concat(b),
    '_+_(double, double): double': (a: number, b: number) => a + b,
    '_+_(uint, uint): uint': (a: Uint, b: Uint) => uint(a.value + b.value),
    '_+_(bytes, bytes): bytes': concatenate,
    '_-_(int, int): int': integers(
      (a, b) => a - b,
      (a, b) => a - b,
    ),
    '_-_(double, double): double': (a: number, b: number) => a - b,
    '_-_(uint, uint): uint': (a: Uint, b: Uint) => uint(a.value - b.value),
    '_*_(int, int): int': integers(
      (a, b) => a * b,
      (a, b) => a * b,
    ),
    '_*_(double, double): double': (a: number, b: number) => a * b,
    '_*_(uint, uint): uint': (a: Uint, b: Uint) => uint(a.value * b.value),
    '_/_(int, int): int': integers((a, b) => (a - (a % b)) / b, quotient),
    '_/_(double, double): double': (a: number, b: number) => a / b,
    '_/_(uint, uint): uint': (a: Uint, b: Uint) => uint(quotient(a.value, b.value)),
    '_%_(int, int): int': integers((a, b) => a % b, remainder),
    '_%_(uint, uint): uint': (a: Uint, b: Uint) => uint(remainder(a.value, b.value)),
    '-_(int): int': (a: Int) => int(-BigInt(a)),
    '-_(double): double': (a: number) => -a,
  },
};
