import { and, binary, choose, TRUE } from '../cel/logic.ts';
import { type BinaryOperator, call, type Cel, literal, method, select } from '../cel/tree.ts';
import { refuse } from '../refusal.ts';
import { collect, itemsOf, project, some } from '../value/sequence.ts';
import { addSamples, asText, computed, INTEGER, knownValue, typeOf, type TranslatedValue } from '../value/value.ts';
import { fits, requireOf } from './arguments.ts';
import type { FunctionTranslation } from './compose.ts';

const isInteger = ({ schema }: TranslatedValue): boolean => schema?.type === 'integer';
const isNumber = (value: TranslatedValue): boolean => ['number', 'unknown'].includes(typeOf(value));
const double = (get: Cel): TranslatedValue => computed(get, { type: 'number' });

export function asDouble(value: TranslatedValue): Cel {
  return value.schema?.type === 'number' && knownValue(value) === undefined ? value.get : call('double', value.get);
}

function arithmetic(operator: BinaryOperator): FunctionTranslation {
  return ([left, right], env) => {
    for (const value of [left, right]) addSamples(value, isNumber(value) ? [2] : ['2Gi', '512Mi']);
    // `double()` would read a text as a number, which the classic functions never add to one.
    if (operator === '+' || operator === '-')
      for (const value of [left, right]) requireOf(value, fits(value, 'number'), env);
    if (isInteger(left) && isInteger(right) && operator !== '/')
      return computed(binary(left.get, operator, right.get), INTEGER);
    if (isNumber(left) && isNumber(right)) return double(binary(asDouble(left), operator, asDouble(right)));
    if (operator !== '/' || isNumber(left) || isNumber(right)) refuse('arithmetic that gives a quantity or a duration');
    const amount = (value: TranslatedValue): Cel => method(call('quantity', asText(value)), 'asApproximateFloat');
    return double(binary(amount(left), '/', amount(right)));
  };
}

function ofNumbers(name: string): FunctionTranslation {
  return ([list]) => {
    const items = itemsOf(list);
    if (!isNumber(items.item)) refuse(`${name}() of anything but numbers`);
    addSamples(items.item, [2]);
    if (isInteger(items.item)) return computed(method(list.get, name), INTEGER);
    const doubles = collect(
      project(items, (item) => ({ ...item, get: call('double', item.get), optional: undefined })),
    );
    return double(method(doubles.get, name));
  };
}

/** The largest or smallest of no numbers is null. */
function extreme(name: 'max' | 'min'): FunctionTranslation {
  return (args, env) => ({ ...ofNumbers(name)(args, env), present: hasItems(args[0]), nullable: true });
}

/** The sum of no numbers is an error, where CEL gives 0. To read the first item then makes it an error in CEL too. */
const sum: FunctionTranslation = (args, env) => {
  const [list] = args;
  const total = ofNumbers('sum')(args, env);
  requireOf(list, and(hasItems(list), fits(list, 'array[number]')), env);
  if (env.hasDefault) return { ...total, present: hasItems(list) };
  return { ...total, get: choose(hasItems(list), total.get, call('dyn', select(list.get, literal(0)))) };
};

function hasItems(list: TranslatedValue): Cel {
  return some(itemsOf(list), () => TRUE);
}

export const numberFunctions: Readonly<Record<string, FunctionTranslation>> = {
  add: arithmetic('+'),
  subtract: arithmetic('-'),
  multiply: arithmetic('*'),
  divide: arithmetic('/'),
  sum,
  max: extreme('max'),
  min: extreme('min'),
  abs: ([value]) =>
    double(
      method(
        { op: 'list', operands: [asDouble(value), binary(call('double', literal(0)), '-', asDouble(value))] },
        'max',
      ),
    ),
};
