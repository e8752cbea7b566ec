export type QuantityFormat = 'DecimalSI' | 'BinarySI' | 'DecimalExponent';

/** A Kubernetes resource quantity, such as `500m` or `1.5Gi`. */
export interface Quantity {
  /** The exact amount in billionths, which is as fine as Kubernetes goes. */
  readonly nanos: bigint;
  readonly format: QuantityFormat;
  /** The decimal places that Kubernetes would hold it to: 3 for `500m`, -3 for `2k`. Division rounds to these. */
  readonly places: number;
}

const NANOS_PER_UNIT = 1_000_000_000n;

// Without these bounds, `1e999999999` would ask for a number of a billion digits.
const MAX_QUANTITY_EXPONENT = 1000;
const MAX_QUANTITY_LENGTH = 1000;

const LARGEST_BINARY = (2n ** 63n - 1n) * NANOS_PER_UNIT;
const SYNTAX = /^([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:([KMGTPE]i)|[eE]([+-]?\d+)|([numkMGTPE]?))$/;
const DECIMAL_SUFFIXES = ['n', 'u', 'm', '', 'k', 'M', 'G', 'T', 'P', 'E'];
const BINARY_SUFFIXES = ['', 'Ki', 'Mi', 'Gi', 'Ti', 'Pi', 'Ei'];

export function parseQuantity(text: string): Quantity | undefined {
  const match = text.length > MAX_QUANTITY_LENGTH ? null : SYNTAX.exec(text);
  if (!match) return undefined;
  const [, sign, whole = '', fraction = '', binary, exponent, decimal = ''] = match;
  const digits = BigInt(sign + whole + fraction);
  const wholeLength = whole.replace(/^0+/, '').length || 1;
  if (binary) return binaryQuantity(digits, wholeLength, fraction.length, BINARY_SUFFIXES.indexOf(binary));
  const power = exponent ? Number(exponent) : DECIMAL_SUFFIXES.indexOf(decimal) * 3 - 9;
  if (Math.abs(power) > MAX_QUANTITY_EXPONENT) return undefined;
  const places = fraction.length - power;
  return {
    nanos: shift(digits, 9 - places),
    format: exponent ? 'DecimalExponent' : 'DecimalSI',
    places: wholeLength + fraction.length <= 18 ? Math.min(places, 9) : 9,
  };
}

export function integerQuantity(value: bigint, format: QuantityFormat = 'DecimalSI'): Quantity {
  return { nanos: value * NANOS_PER_UNIT, format, places: 0 };
}

export function compareQuantities(left: Quantity, right: Quantity): -1 | 0 | 1 {
  if (left.nanos === right.nanos) return 0;
  return left.nanos < right.nanos ? -1 : 1;
}

export function addQuantities(left: Quantity, right: Quantity): Quantity {
  return {
    nanos: left.nanos + right.nanos,
    format: left.nanos === 0n ? right.format : left.format,
    places: Math.max(left.places, right.places),
  };
}

export function subtractQuantities(left: Quantity, right: Quantity): Quantity {
  return addQuantities(left, { ...right, nanos: -right.nanos });
}

export function multiplyQuantities(left: Quantity, right: Quantity): Quantity {
  const places = Math.min(left.places + right.places, 9);
  return { nanos: shift(left.nanos * right.nanos, -9), format: left.format, places };
}

/** Rounds towards zero, to the places of the finer operand. The divisor must not be zero. */
export function divideQuantities(left: Quantity, right: Quantity): Quantity {
  const places = Math.max(left.places, right.places);
  const step = 10n ** BigInt(9 - places);
  return { nanos: ((left.nanos * NANOS_PER_UNIT) / right.nanos / step) * step, format: left.format, places };
}

/** The nearest floating-point number. */
export function quantityToNumber(quantity: Quantity): number {
  return Number(`${quantity.nanos}e-9`);
}

/** Gives undefined if the quantity has a fraction. */
export function quantityToInteger({ nanos }: Quantity): bigint | undefined {
  return nanos % NANOS_PER_UNIT === 0n ? nanos / NANOS_PER_UNIT : undefined;
}

/** The canonical form: no fraction, and the largest suffix that loses nothing. */
export function formatQuantity(quantity: Quantity): string {
  if (quantity.nanos === 0n) return '0';
  const integer = quantity.format === 'BinarySI' ? quantityToInteger(quantity) : undefined;
  if (integer !== undefined && (integer >= 1024n || integer <= -1024n)) {
    const [amount, steps] = removeFactors(integer, 1024n, BINARY_SUFFIXES.length - 1);
    return `${amount}${BINARY_SUFFIXES[steps]}`;
  }
  if (quantity.format === 'DecimalExponent') {
    const [amount, steps] = removeFactors(quantity.nanos, 1000n, Infinity);
    return steps === 3 ? `${amount}` : `${amount}e${steps * 3 - 9}`;
  }
  const [amount, steps] = removeFactors(quantity.nanos, 1000n, DECIMAL_SUFFIXES.length - 1);
  return `${amount}${DECIMAL_SUFFIXES[steps]}`;
}

function binaryQuantity(digits: bigint, wholeLength: number, fractionLength: number, power: number): Quantity {
  const nanos = shift(digits << BigInt(10 * power), 9 - fractionLength);
  const size = nanos < 0n ? -nanos : nanos;
  return {
    nanos: size > LARGEST_BINARY ? (nanos / size) * LARGEST_BINARY : nanos,
    format: size > 0n && size < NANOS_PER_UNIT ? 'DecimalSI' : 'BinarySI',
    places: fractionLength === 0 && wholeLength + 3 * power <= 14 ? 0 : 9,
  };
}

/** Multiplies by a power of ten, rounding away from zero so that a request for something never becomes nothing. */
function shift(value: bigint, power: number): bigint {
  if (power >= 0) return value * 10n ** BigInt(power);
  const divisor = 10n ** BigInt(-power);
  return (value < 0n ? value - divisor + 1n : value + divisor - 1n) / divisor;
}

function removeFactors(value: bigint, factor: bigint, most: number): [rest: bigint, count: number] {
  let rest = value;
  let count = 0;
  for (; count < most && rest % factor === 0n; count++) rest /= factor;
  return [rest, count];
}
