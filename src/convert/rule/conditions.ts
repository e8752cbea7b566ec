import type { Condition, Conditions } from '../../policy/types.ts';
import { findOperator } from '../../rules/classic/conditions/operators.ts';
import type { JsonPath } from '../../values/json.ts';
import { and, FALSE, not, or, TRUE } from '../cel/logic.ts';
import { type Cel, literal } from '../cel/tree.ts';
import { oneOf, type Scalar } from '../pattern/scalar.ts';
import { translateValue } from '../query/template.ts';
import { at, refuse } from '../refusal.ts';
import { cases } from '../value/cases.ts';
import { addSamples, knownValue, typeOf, type Value } from '../value/value.ts';
import type { Environment } from './environment.ts';
import { membership } from './membership.ts';
import { areEqual, areOrdered } from './operators.ts';

type Translation = (key: Value, value: Value) => Cel;

const equals: Translation = areEqual;
const notEquals: Translation = (key, value) => not(areEqual(key, value));

const OPERATORS = new Map<string, Translation>([
  ['equals', equals],
  ['equal', equals],
  ['notequals', notEquals],
  ['notequal', notEquals],
  ['anyin', (key, value) => membership(key, 'some', true, value)],
  ['allin', (key, value) => membership(key, 'every', true, value)],
  ['anynotin', (key, value) => membership(key, 'some', false, value)],
  ['allnotin', (key, value) => membership(key, 'every', false, value)],
  ['in', (key, value) => membership(key, 'every', true, value)],
  ['notin', (key, value) => membership(key, 'some', false, value)],
  ...Object.entries({
    greaterthan: '>',
    greaterthanorequals: '>=',
    lessthan: '<',
    lessthanorequals: '<=',
  } as const).flatMap(([name, operator]) =>
    ['', 'duration'].map((prefix): [string, Translation] => [
      prefix + name,
      (key, value) => areOrdered(key, operator, value),
    ]),
  ),
]);

/** With `lenient`, as in a loop or an exception, a missing key makes the conditions false and is no error. */
export function translateConditions(
  conditions: Conditions | undefined,
  path: JsonPath,
  env: Environment,
  lenient = false,
): Cel {
  const translateAll = (
    list: readonly Condition[] | undefined,
    place: JsonPath,
  ): { holds: Cel; defined: Cel }[] | undefined =>
    list?.map((condition, index) => {
      const required: Cel[] = [];
      const holds = at([...place, index], () =>
        translateCondition(condition, { ...env, required: lenient ? required : undefined }),
      );
      return { holds, defined: and(...required) };
    });
  const isList = Array.isArray(conditions);
  const any = isList ? undefined : translateAll(conditions?.any, [...path, 'any']);
  const all = (isList ? translateAll(conditions, path) : translateAll(conditions?.all, [...path, 'all'])) ?? [];
  return and(
    any?.reduceRight((rest, { holds, defined }) => and(defined, or(holds, rest)), FALSE) ?? TRUE,
    ...all.flatMap(({ holds, defined }) => [defined, holds]),
  );
}

export function translateCondition({ key = null, operator = '', value = null }: Condition, env: Environment): Cel {
  const translate = OPERATORS.get(operator.toLowerCase());
  const run = findOperator(operator);
  if (!translate || !run) refuse(`the operator ${operator}`);
  const [keys, values] = [translateValue(key, env), translateValue(value, env)];
  if (keys.isVirtual || values.isVirtual) refuse('a condition on a whole request or image description');
  return cases(keys, (left) =>
    cases(values, (right) => {
      const [ours, theirs] = [knownValue(left), knownValue(right)];
      if (ours === null) return FALSE;
      if (theirs === undefined) return translate(left, right);
      const holds = run(theirs);
      if (ours !== undefined) return literal(holds(ours));
      const choices = typeOf(left) === 'boolean' ? [true, false] : (left.choices as Scalar[] | undefined);
      if (choices) return oneOf(left, choices, holds);
      if (typeOf(left) !== 'array' && typeOf(left) !== 'object') addSamples(left, [theirs]);
      return translate(left, right);
    }),
  );
}
