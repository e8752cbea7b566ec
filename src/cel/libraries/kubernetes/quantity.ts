import {
  addQuantities,
  compareQuantities,
  integerQuantity,
  parseQuantity,
  type Quantity,
  quantityToInteger,
  quantityToNumber,
  subtractQuantities,
} from '../../../values/quantity.ts';
import { fail } from '../../errors.ts';
import type { Functions, Library } from '../../library.ts';
import { MAX_INT, MIN_INT, narrow } from '../../values/numbers.ts';
import type { Int } from '../../values/value.ts';
import { Ordered, orderingMethods } from './ordering.ts';

const QUANTITY = 'kubernetes.Quantity';

function wrap(value: Quantity): Ordered<Quantity> {
  return new Ordered(QUANTITY, value, compareQuantities);
}

/** Kubernetes takes a missing number for zero: `Mi` and `.` are quantities. */
function parse(text: string): Quantity | undefined {
  const parsed = parseQuantity(text);
  if (parsed || text === '') return parsed;
  const zero = parseQuantity(text.replace(/^[+-]?\.?(?![\d.])/, '0'));
  return zero?.nanos === 0n ? zero : undefined;
}

function refuse(text: string): never {
  if (/^[+-]?\d*(?:\.\d*)?[eEinumkKMGTP]+[-+]?\d*$/.test(text)) fail("unable to parse quantity's suffix");
  return fail("quantities must match the regular expression '^([+-]?[0-9.]+)([eEinumkKMGTP]*[-+]?[0-9]*)$'");
}

/** As in Kubernetes, a quantity that is stored with decimal places is never an integer: `1000m`, `1.5Gi`. */
function integerOf({ value }: Ordered<Quantity>): Int | undefined {
  const integer = value.places > 0 ? undefined : quantityToInteger(value);
  return integer === undefined || integer < MIN_INT || integer > MAX_INT ? undefined : narrow(integer);
}

function arithmetic(name: string, operate: (left: Quantity, right: Quantity) => Quantity): Functions {
  const combine = (left: Quantity, right: Quantity): Ordered<Quantity> => {
    // The places of a zero do not carry over.
    const places = right.nanos === 0n ? left.places : left.nanos === 0n ? right.places : undefined;
    const result = operate(left, right);
    return wrap(places === undefined ? result : { ...result, places });
  };
  return {
    [`<${QUANTITY}>.${name}(${QUANTITY}): ${QUANTITY}`]: (left: Ordered<Quantity>, right: Ordered<Quantity>) =>
      combine(left.value, right.value),
    [`<${QUANTITY}>.${name}(int): ${QUANTITY}`]: (left: Ordered<Quantity>, right: Int) =>
      combine(left.value, integerQuantity(BigInt(right))),
  };
}

function sign({ value }: Ordered<Quantity>): number {
  return Math.sign(Number(value.nanos));
}

export const quantity: Library = {
  functions: {
    [`quantity(string): ${QUANTITY}`]: (text: string) => wrap(parse(text) ?? refuse(text)),
    'isQuantity(string): bool': (text: string) => parse(text) !== undefined,
    [`sign(${QUANTITY}): int`]: sign,
    [`<${QUANTITY}>.sign(): int`]: sign,
    [`<${QUANTITY}>.isInteger(): bool`]: (amount: Ordered<Quantity>) => integerOf(amount) !== undefined,
    [`<${QUANTITY}>.asInteger(): int`]: (amount: Ordered<Quantity>) =>
      integerOf(amount) ?? fail('cannot convert value to integer'),
    [`<${QUANTITY}>.asApproximateFloat(): double`]: ({ value }: Ordered<Quantity>) => quantityToNumber(value),
    ...arithmetic('add', addQuantities),
    ...arithmetic('sub', subtractQuantities),
    ...orderingMethods(QUANTITY),
  },
};
