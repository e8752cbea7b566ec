import { fail } from '../../errors.ts';
import type { Functions, Library } from '../../library.ts';
import { compare } from '../../values/compare.ts';
import { int, narrow, numberIn, Uint } from '../../values/numbers.ts';
import { type Int, isList, type Value } from '../../values/value.ts';
import { meter } from '../../../values/meter.ts';

/** Halves round away from zero. */
export function round(value: number): number {
  return Math.sign(value) * Math.round(Math.abs(value));
}

function extreme(name: string, direction: number): Functions {
  const pick = (values: readonly Value[]): Value => {
    meter(4 * values.length);
    if (values.length === 0) fail(`math.${name}(list) argument must not be empty`);
    if (values.some((value) => numberIn(value) === undefined)) fail(`no such overload: math.${name}`);
    return values.reduce((best, value) => (compare(value, best) === direction ? value : best));
  };
  return {
    [`math.${name}(dyn...): dyn`]: (...values: Value[]) =>
      pick(values.length === 1 && isList(values[0]) ? values[0] : values),
  };
}

function bitwise(name: string, operate: (a: bigint, b: bigint) => bigint): Functions {
  return {
    [`math.${name}(int, int): int`]: (a: Int, b: Int) => narrow(operate(BigInt(a), BigInt(b))),
    [`math.${name}(uint, uint): uint`]: (a: Uint, b: Uint) => new Uint(operate(a.value, b.value)),
  };
}

/** Shifts the 64 bits, with no regard for a sign. */
function shift(name: string, operate: (bits: bigint, count: bigint) => bigint): Functions {
  const shifted = (value: Int, count: Int): bigint => {
    if (count < 0) fail(`math.${name}() negative offset: ${count}`);
    return count >= 64 ? 0n : operate(BigInt.asUintN(64, BigInt(value)), BigInt(count));
  };
  return {
    [`math.${name}(int, int): int`]: (value: Int, count: Int) => narrow(BigInt.asIntN(64, shifted(value, count))),
    [`math.${name}(uint, int): uint`]: ({ value }: Uint, count: Int) =>
      new Uint(BigInt.asUintN(64, shifted(value, count))),
  };
}

export const math: Library = {
  get functions() {
    return {
      ...extreme('greatest', 1),
      ...extreme('least', -1),
      'math.ceil(double): double': Math.ceil,
      'math.floor(double): double': Math.floor,
      'math.round(double): double': round,
      'math.trunc(double): double': Math.trunc,
      'math.isInf(double): bool': (value: number) => Math.abs(value) === Infinity,
      'math.isNaN(double): bool': Number.isNaN,
      'math.isFinite(double): bool': Number.isFinite,
      'math.abs(double): double': Math.abs,
      'math.abs(int): int': (value: Int) => (value < 0 ? int(-BigInt(value)) : value),
      'math.abs(uint): uint': (value: Uint) => value,
      'math.sign(double): double': (value: number) => Math.sign(value) + 0,
      'math.sign(int): int': (value: Int) => Math.sign(Number(value)),
      'math.sign(uint): uint': ({ value }: Uint) => new Uint(value > 0n ? 1n : 0n),
      'math.sqrt(double): double': Math.sqrt,
      'math.sqrt(int): double': (value: Int) => Math.sqrt(Number(value)),
      'math.sqrt(uint): double': ({ value }: Uint) => Math.sqrt(Number(value)),
      ...bitwise('bitAnd', (a, b) => a & b),
      ...bitwise('bitOr', (a, b) => a | b),
      ...bitwise('bitXor', (a, b) => a ^ b),
      'math.bitNot(int): int': (value: Int) => narrow(~BigInt(value)),
      'math.bitNot(uint): uint': ({ value }: Uint) => new Uint(BigInt.asUintN(64, ~value)),
      ...shift('bitShiftLeft', (bits, count) => bits << count),
      ...shift('bitShiftRight', (bits, count) => bits >> count),
    };
  },
};
