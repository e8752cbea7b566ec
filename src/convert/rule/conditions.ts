import type { Condition, Conditions } from '../../policy/types.ts';
import { findOperator, ORDERINGS } from '../../rules/classic/conditions/operators.ts';
import type { JsonPath } from '../../values/json.ts';
import { and, FALSE, not, or, TRUE } from '../cel/logic.ts';
import { type Cel, literal } from '../cel/tree.ts';
import { oneOf, type Scalar } from '../pattern/scalar.ts';
import { translateValue } from '../query/template.ts';
import { at, refuse } from '../refusal.ts';
import { cases } from '../value/cases.ts';
import { addSamples, knownValue, typeOf, type TranslatedValue } from '../value/value.ts';
import type { Environment, Need } from './environment.ts';
import { membership } from './membership.ts';
import { areEqual, areOrdered } from './operators.ts';

type OperatorTranslation = (key: TranslatedValue, value: TranslatedValue, env: Environment) => Cel;

const equals: OperatorTranslation = (key, value, env) => areEqual(key, withWildcards(value, env));
const notEquals: OperatorTranslation = (key, value) => not(areEqual(key, value));

const among =
  (quantifier: 'some' | 'every', wanted: boolean): OperatorTranslation =>
  (key, value, env) =>
    membership(key, quantifier, wanted, value, {
      readsJson: env.target === 'cel',
      widen: (side) => (wanted ? withWildcards(side, env) : side),
    });

/** The classic operators take `*` and `?` in a request's own data as wildcards. That is kept where it denies more. */
function withWildcards(value: TranslatedValue, { matchDenies }: Environment): TranslatedValue {
  const isText = ['string', 'unknown', 'scalar'].includes(typeOf(value));
  return matchDenies && isText && !value.isRestricted && knownValue(value) === undefined
    ? { ...value, holdsWildcards: true, isWidened: !value.holdsWildcards }
    : value;
}

const OPERATORS = new Map<string, OperatorTranslation>([
  ['equals', equals],
  ['equal', equals],
  ['notequals', notEquals],
  ['notequal', notEquals],
  ['anyin', among('some', true)],
  ['allin', among('every', true)],
  ['anynotin', among('some', false)],
  ['allnotin', among('every', false)],
  ['in', among('every', true)],
  ['notin', among('some', false)],
  ...Object.entries(ORDERINGS).flatMap(([name, operator]) =>
    ['', 'duration'].map((prefix): [string, OperatorTranslation] => [
      prefix + name.toLowerCase(),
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
  const translateAll = (list: readonly Condition[] | undefined, place: JsonPath): TranslatedCondition[] | undefined =>
    list?.map((condition, index) => {
      const required: Cel[] = [];
      const needs: Need[] = [];
      const inner = { ...env, required: lenient ? required : undefined, needs };
      const holds = at([...place, index], () => translateCondition(condition, inner));
      return { holds: and(...required, holds), defined: and(...required), needs };
    });
  const isList = Array.isArray(conditions);
  const any = isList ? undefined : translateAll(conditions?.any, [...path, 'any']);
  const all = (isList ? translateAll(conditions, path) : translateAll(conditions?.all, [...path, 'all'])) ?? [];
  const needs = [...needsInTurn(any ?? [], not), ...needsInTurn(all, (holds) => holds)];
  env.needs?.push(...needs.filter(({ isArgument }) => isArgument || !lenient));
  return and(
    any?.reduceRight((rest, { holds, defined }) => and(defined, or(holds, rest)), FALSE) ?? TRUE,
    ...all.map(({ holds }) => holds),
  );
}

interface TranslatedCondition {
  readonly holds: Cel;
  readonly defined: Cel;
  readonly needs: Need[];
}

/** The classic engine stops at the first condition that decides, so a value is needed only if its condition is reached. */
function needsInTurn(conditions: readonly TranslatedCondition[], goesOn: (holds: Cel) => Cel): Need[] {
  return conditions.flatMap(({ needs }, index) => {
    const isReached = and(...conditions.slice(0, index).map(({ holds }) => goesOn(holds)));
    return needs.map((need) => ({ ...need, present: or(need.present, not(isReached)) }));
  });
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
      if (theirs === undefined) return translate(left, right, env);
      const holds = run(theirs);
      if (ours !== undefined) return literal(holds(ours));
      const choices = typeOf(left) === 'boolean' ? [true, false] : (left.choices as Scalar[] | undefined);
      if (choices) return oneOf(left, choices, holds);
      if (typeOf(left) !== 'array' && typeOf(left) !== 'object') addSamples(left, [theirs]);
      return translate(left, right, env);
    }),
  );
}
