import { fail } from '../errors.ts';
import { type Int, isInt, Opaque, type Value } from './value.ts';

export const MIN_INT = -(2n ** 63n);
export const MAX_INT = 2n ** 63n - 1n;
export const MAX_UINT = 2n ** 64n - 1n;

abstract class BoxedNumber<T extends number | bigint> extends Opaque {
  readonly value: T;

  constructor(value: T) {
    super();
    this.value = value;
  }

  override equals(other: Value): boolean {
    return compareNumbers(this, other) === 0;
  }
}

/** A double that, as a bare number, would be taken for an int. */
class WholeDouble extends BoxedNumber<number> {
  get typeName(): string {
    return 'double';
  }

  override toPlain(): Value {
    return this.value;
  }
}

export class Uint extends BoxedNumber<bigint> {
  get typeName(): string {
    return 'uint';
  }

  override toPlain(): Value {
    return narrow(this.value);
  }
}

export function narrow(value: bigint): Int {
  const number = Number(value);
  return Number.isSafeInteger(number) ? number : value;
}

export function int(value: bigint): Int {
  return value < MIN_INT || value > MAX_INT ? fail('integer overflow') : narrow(value);
}

export function uint(value: bigint): Uint {
  return value < 0n || value > MAX_UINT ? fail('unsigned integer overflow') : new Uint(value);
}

export function double(value: number): number | WholeDouble {
  return Number.isSafeInteger(value) ? new WholeDouble(value) : value;
}

export function isDouble(value: Value): boolean {
  return typeof value === 'number' ? !Number.isSafeInteger(value) : value instanceof WholeDouble;
}

/** The magnitude of an int, a uint or a double. */
export function numberIn(value: Value): number | bigint | undefined {
  if (typeof value === 'number' || typeof value === 'bigint') return value;
  return value instanceof WholeDouble || value instanceof Uint ? value.value : undefined;
}

/** The int that a number of any type equals, if there is one. */
export function wholeNumberIn(value: Value): Int | undefined {
  if (isInt(value)) return value;
  const number = numberIn(value);
  return typeof number === 'bigint' || Number.isInteger(number) ? narrow(BigInt(number as Int)) : undefined;
}

/** Gives -1, 0 or 1, NaN for a NaN, or undefined for a non-number. An integer is compared with a double as a double. */
export function compareNumbers(left: Value, right: Value): number | undefined {
  let a = numberIn(left);
  let b = numberIn(right);
  if (a === undefined || b === undefined) return undefined;
  if (isDouble(left) || isDouble(right)) [a, b] = [Number(a), Number(b)];
  if (a < b) return -1;
  if (a > b) return 1;
  return a >= b ? 0 : Number.NaN;
}

/** Formats as Go's `%g` does, with the fewest digits that tell the number apart. */
export function formatDouble(value: number): string {
  if (Number.isNaN(value)) return 'NaN';
  if (!Number.isFinite(value)) return value > 0 ? '+Inf' : '-Inf';
  if (Object.is(value, -0)) return '-0';
  const scientific = value.toExponential();
  const exponent = Number(scientific.slice(scientific.indexOf('e') + 1));
  return exponent < -4 || exponent >= 6 ? padExponent(scientific) : String(value);
}

function padExponent(scientific: string): string {
  return scientific.replace(/e([+-])(\d)$/, 'e$10$2');
}
