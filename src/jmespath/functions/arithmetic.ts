import { fitsDuration, formatDuration, parseDuration } from '../../values/time/duration.ts';
import { isNumeric, type Json } from '../../values/json.ts';
import {
  addQuantities,
  divideQuantities,
  formatQuantity,
  multiplyQuantities,
  parseQuantity,
  type Quantity,
  quantityToInteger,
  quantityToNumber,
  subtractQuantities,
} from '../../values/quantity.ts';
import { functionError } from '../errors.ts';
import { define, type JmesPathFunction } from './definition.ts';
import { meter } from '../../values/meter.ts';

interface Operands {
  number: number;
  quantity: Quantity;
  duration: bigint;
}

type Kind = keyof Operands;
type Operand = Operands[Kind];

/** What an operator does with each pair of kinds. Any other pair is a mismatch. */
type Operator = {
  [Left in Kind]: { [Right in Kind]?: (left: Operands[Left], right: Operands[Right]) => Operand };
};

const ADD: Operator = {
  number: { number: (left, right) => left + right },
  quantity: { quantity: addQuantities },
  duration: { duration: (left, right) => left + right },
};

const SUBTRACT: Operator = {
  number: { number: (left, right) => left - right },
  quantity: { quantity: subtractQuantities },
  duration: { duration: (left, right) => left - right },
};

const MULTIPLY: Operator = {
  number: {
    number: (left, right) => left * right,
    quantity: (left, right) => multiplyQuantities(right, asQuantity(left)),
    duration: (left, right) => fromSeconds(left * toSeconds(right)),
  },
  quantity: { number: (left, right) => multiplyQuantities(left, asQuantity(right)) },
  duration: { number: (left, right) => fromSeconds(toSeconds(left) * right) },
};

const DIVIDE: Operator = {
  number: { number: (left, right) => left / divisor('divide', right) },
  quantity: {
    number: (left, right) => divideQuantities(left, asQuantity(divisor('divide', right))),
    quantity: (left, right) => quantityToNumber(left) / divisor('divide', quantityToNumber(right)),
  },
  duration: {
    number: (left, right) => fromSeconds(toSeconds(left) / divisor('divide', right)),
    duration: (left, right) => toSeconds(left) / divisor('divide', toSeconds(right)),
  },
};

const MODULO: Operator = {
  number: {
    number: (left, right) => {
      requireIntegers(Number.isInteger(left) && Number.isInteger(right));
      return left % divisor('modulo', right);
    },
  },
  quantity: {
    quantity: (left, right) => {
      requireIntegers(quantityToInteger(left) !== undefined && quantityToInteger(right) !== undefined);
      return { ...left, nanos: left.nanos % divisor('modulo', right.nanos) };
    },
  },
  duration: { duration: (left, right) => left % divisor('modulo', right) },
};

export const arithmeticFunctions = [
  binary('add', ADD, 'adds two numbers, two quantities or two durations'),
  binary('subtract', SUBTRACT, 'takes the second number, quantity or duration from the first'),
  binary('multiply', MULTIPLY, 'multiplies a number, quantity or duration by a number'),
  binary('divide', DIVIDE, 'divides a number, quantity or duration by a number, or by another of its kind'),
  binary('modulo', MODULO, 'the remainder of two whole numbers, two whole quantities or two durations'),
  define('sum', ['array'], 'any', 'adds up a list of numbers, quantities or durations', (items) => {
    if (items.length === 0) throw functionError('sum', 'at least one element in the array is required');
    return items.reduce((total, item) => apply('sum', ADD, total, item));
  }),
];

function binary(name: string, operator: Operator, note: string): JmesPathFunction {
  return define(name, ['any', 'any'], 'any', note, (left, right) => apply(name, operator, left, right));
}

function apply(name: string, operator: Operator, leftValue: Json, rightValue: Json): Json {
  meter(20);
  const left = operandOf(name, leftValue);
  const right = operandOf(name, rightValue);
  const operate = operator[kindOf(left)][kindOf(right)] as ((left: Operand, right: Operand) => Operand) | undefined;
  if (!operate) throw functionError(name, 'Types mismatch');
  const result = operate(left, right);
  if (typeof result === 'object') return formatQuantity(result);
  if (typeof result === 'bigint' && fitsDuration(result)) return formatDuration(result);
  if (Number.isFinite(result)) return result;
  throw functionError(name, 'the result is out of range');
}

/** A text is a quantity if it can be, so `30m` is thirty thousandths and half an hour is `30m0s`. */
function operandOf(name: string, value: Json): Operand {
  if (isNumeric(value)) return Number(value);
  const operand = typeof value === 'string' ? (parseQuantity(value) ?? parseDuration(value)) : undefined;
  if (operand === undefined) throw functionError(name, 'invalid operand');
  return operand;
}

function kindOf(operand: Operand): Kind {
  if (typeof operand === 'number') return 'number';
  return typeof operand === 'bigint' ? 'duration' : 'quantity';
}

function asQuantity(number: number): Quantity {
  // Every finite number prints as a quantity does.
  return parseQuantity(String(number)) as Quantity;
}

function toSeconds(nanos: bigint): number {
  return Number(nanos) / 1e9;
}

/** An infinity stays a number, which is then refused as out of range. */
function fromSeconds(seconds: number): bigint | number {
  const nanos = Math.trunc(seconds * 1e9);
  return Number.isFinite(nanos) ? BigInt(nanos) : nanos;
}

function divisor<T extends number | bigint>(name: string, value: T): T {
  if (Number(value) === 0) throw functionError(name, 'Zero divisor passed');
  return value;
}

function requireIntegers(areIntegers: boolean): void {
  if (!areIntegers) throw functionError('modulo', 'Non-integer argument(s) passed for modulo');
}
