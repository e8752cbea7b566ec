// The operators of conditions. Each case that is not modelled here is an unknown function that runs the engine's own.
import { listIn, type Operator } from '../../rules/classic/conditions/membership.ts';
import { findOperator, nanosecondsOf, OPERATORS, ORDERINGS } from '../../rules/classic/conditions/operators.ts';
import { type Comparison, isRange, parseNumber, SATISFIES } from '../../rules/classic/pattern/scalar.ts';
import type { Json } from '../../values/json.ts';
import { parseQuantity } from '../../values/quantity.ts';
import { parseVersion } from '../../values/semver.ts';
import { formatGoValue } from '../../values/text/go-format.ts';
import { parseDuration } from '../../values/time/duration.ts';
import { predicate, totalCall } from '../logic/calls.ts';
import { equal } from '../logic/equality.ts';
import { and, FALSE, ifElse, or, satisfies, TRUE, truth } from '../logic/formula.ts';
import { atLeast, every, itemsOf, some } from '../logic/lists.ts';
import {
  DECIMAL,
  DURATION,
  hasAmount,
  type Measure,
  type Ordering,
  orderHolds,
  orderOfNumbers,
  orderOfText,
  piecewise,
  QUANTITY,
  reverse,
} from '../logic/numbers.ts';
import { naming } from '../logic/place.ts';
import { equalTexts, isOneOf, matchesRegex, matchesWildcard, numberText } from '../logic/text.ts';
import type { Formula, Place, Shape, TypedTerm } from '../logic/types.ts';
import { constant, holds, isConstant, isNumber, literalOf, typeOf } from '../logic/value.ts';
import { satisfiesScalar } from './scalar.ts';

interface Operands {
  readonly key: Shape;
  readonly value: Shape;
  readonly place: Place;
  /** The engine's own operator. */
  readonly test: (key: Json, value: Json) => boolean;
  /** The result, as an unknown function. */
  readonly unknown: () => Formula;
}

/** A text of this form may be read as a range or as a list in JSON. */
const RANGE_OR_LIST = '^[-+]?\\d+(?:\\.\\d+)?[A-Za-z]*-[-+]?\\d+(?:\\.\\d+)?[A-Za-z]*$|^[^!-~]*\\[';

export function applyOperator(written: string, key: Shape, value: Shape, place: Place): Formula {
  const operator = findOperator(written) as Operator;
  const name = [...OPERATORS].find(([, each]) => each === operator)?.[0] ?? written;
  if (key.kind === 'constant' && value.kind === 'constant')
    return truth(operator(value.value as Json)(key.value as Json));
  if (name === 'NotEquals') return isConstant(key, null) ? FALSE : -applyOperator('Equals', key, value, place);
  const test = (left: Json, right: Json): boolean => operator(right)(left);
  const operands = { key, value, place, test, unknown: () => unknownResult(name, key, value, test, place) };
  if (name === 'Equals') return isConstant(key, null) ? FALSE : areEqual(operands);
  const comparison = ORDERINGS[name];
  if (comparison) return areOrdered(comparison, operands);
  const [, quantifier, negated] = /^(Any|All)(Not)?In$/.exec(name) ?? [];
  if (quantifier)
    return areMembers(quantifier === 'Any', !negated, { ...operands, key: inAnyOrder(key), value: inAnyOrder(value) });
  return name === 'In' || name === 'NotIn' ? areOldMembers(name === 'In', operands) : operands.unknown();
}

/** With one known side, the result is a test of the other, for which the solver can at least try values. */
function unknownResult(name: string, key: Shape, value: Shape, test: Operands['test'], place: Place): Formula {
  const where = naming(place, `${name} on these values`);
  const [subject, fixed] = key.kind === 'constant' ? [value, key] : [key, value];
  if (fixed.kind !== 'constant' || subject.kind !== 'term' || subject.type === 'list' || subject.type === 'map')
    return predicate(name, test, where, [key, value]);
  const other = fixed.value as Json;
  const texts = [other].flat().map(formatGoValue);
  const samples =
    subject.type === 'string'
      ? [...texts, JSON.stringify(texts), '[]', '0.0.1', '999.0.0', '1s', '9999h', '0-999']
      : [0, 0.5, 1e9];
  const holdsFor = (found: Json): boolean => (subject === key ? test(found, other) : test(other, found));
  return satisfies(subject, {
    key: `${name} ${subject === key} ${typeof other} ${JSON.stringify(texts)} ${Array.isArray(other)}`,
    holds: holdsFor,
    samples,
    place: where,
  });
}

/** Beside a text, `0` is a number and no duration. */
const durationOf = (value: Json): bigint | undefined => (value === '0' ? undefined : nanosecondsOf(value));

/** Compares an unknown text with an amount where both can be measured so, and otherwise gives `otherwise`. */
function measured(
  text: TypedTerm,
  measure: Measure,
  amount: number | bigint | undefined,
  judge: (order: Ordering) => Formula,
  otherwise: Formula,
): Formula {
  if (amount === undefined) return otherwise;
  const applies = and(hasAmount(text, measure), measure === DURATION ? -equalTexts(text, constant('0')) : TRUE);
  return ifElse(applies, judge(orderOfText(text, measure, amount)), otherwise);
}

function numberAgainstText(number: TypedTerm, text: string, holdsFor: (value: number) => boolean): Formula | undefined {
  const duration = parseDuration(text);
  if (duration !== undefined && text !== '0' && number.type === 'fraction') return undefined;
  const points = [parseNumber(text), duration === undefined ? undefined : Number(duration) / 1e9];
  return piecewise(
    number,
    points.filter((point) => point !== undefined),
    holdsFor,
  );
}

function areEqual({ key, value, place, test, unknown }: Operands): Formula {
  const [keyIsText, valueIsText] = [typeOf(key) === 'string', typeOf(value) === 'string'];
  if (!keyIsText && !(isNumber(key) && valueIsText)) return equal(key, value, place);
  if (!valueIsText && !isNumber(value)) return FALSE;
  const same = ({ equal: isEqual }: Ordering): Formula => isEqual;
  if (value.kind === 'constant') {
    const wanted = value.value as string | number;
    if (!keyIsText)
      return numberAgainstText(key as TypedTerm, wanted as string, (found) => test(found, wanted)) ?? unknown();
    if (typeof wanted !== 'string') return measured(key as TypedTerm, DURATION, durationOf(wanted), same, FALSE);
    if (/^[A-Za-z][^*?]*$|^$/.test(wanted)) return equalTexts(key, value);
    const amount = parseQuantity(wanted)?.nanos;
    const byAmount = amount === undefined ? FALSE : orderOfText(key as TypedTerm, QUANTITY, amount).equal;
    const asText = ifElse(hasAmount(key, QUANTITY), byAmount, matchesWildcard(value, key, place));
    return or(equalTexts(key, value), measured(key as TypedTerm, DURATION, durationOf(wanted), same, asText));
  }
  if (!keyIsText)
    return key.kind === 'constant'
      ? orderOfText(value as TypedTerm, DECIMAL, Number(key.value)).equal
      : and(hasAmount(value, DECIMAL), unknown());
  if (!valueIsText) return and(hasAmount(key, DURATION), unknown());
  const isAmount = or(hasAmount(key, QUANTITY), hasAmount(key, DURATION));
  return ifElse(isAmount, or(equalTexts(key, value), unknown()), matchesWildcard(value, key, place));
}

function areOrdered(comparison: Comparison, { key, value, place, test, unknown }: Operands): Formula {
  if (![key, value].every((side) => isNumber(side) || typeOf(side) === 'string')) return FALSE;
  const accepts = SATISFIES[comparison];
  if (isNumber(key) && isNumber(value)) return orderHolds(orderOfNumbers(key, value, place), accepts);
  const [subject, fixed] = key.kind === 'constant' ? [value as TypedTerm, key] : [key as TypedTerm, value];
  if (fixed.kind !== 'constant') return unknown();
  const other = fixed.value as string | number;
  if (subject.type !== 'string') {
    return (
      numberAgainstText(subject, other as string, (found) =>
        subject === key ? test(found, other) : test(other, found),
      ) ?? unknown()
    );
  }
  const judge = (order: Ordering): Formula => orderHolds(subject === key ? order : reverse(order), accepts);
  const isText = typeof other === 'string';
  const asVersions = isText && parseVersion(other) ? unknown() : FALSE;
  const asNumbers = measured(subject, DECIMAL, isText ? parseNumber(other) : Number(other), judge, asVersions);
  const asQuantities = measured(subject, QUANTITY, isText ? parseQuantity(other)?.nanos : undefined, judge, asNumbers);
  return measured(subject, DURATION, durationOf(other), judge, asQuantities);
}

/** Gives a value as Go prints it, which is how the members of a set are compared. */
function spell(value: Shape, place: Place): Shape {
  if (typeOf(value) === 'string') return value;
  if (value.kind === 'term' && isNumber(value)) return numberText(value, place);
  return totalCall(
    'string',
    { name: 'go text', run: formatGoValue, place: naming(place, 'a list or a map read as text') },
    [value],
  );
}

/** Membership does not depend on order, so a sorted list stands for the list that it was made from. */
function inAnyOrder(shape: Shape): Shape {
  return (shape.kind === 'term' && shape.term.hints.reordered) || shape;
}

function isScalar(shape: Shape): boolean {
  return !['list', 'map', 'null'].includes(typeOf(shape));
}

/** A wildcard on either side matches. */
function inList(list: Shape, item: Shape, place: Place): Formula {
  return some(itemsOf(list), (members) => holds(members, (member) => eitherMatches(spell(member, place), item, place)));
}

function eitherMatches(member: Shape, item: Shape, place: Place): Formula {
  return or(matchesWildcard(member, item, place), matchesWildcard(item, member, place));
}

/** Models AnyIn, AllIn, AnyNotIn and AllNotIn. `wanted` is false for the last two. */
function areMembers(isAny: boolean, wanted: boolean, { key, value, place, unknown }: Operands): Formula {
  const [text, isText] = [literalOf(value), typeOf(value) === 'string'];
  const listed = text === undefined ? undefined : listIn(text);
  const isList = typeOf(key) === 'list';
  if (!isList && !isScalar(key)) return FALSE;
  if (typeOf(value) !== 'list' && !isText && !(isList && isAny && isScalar(value))) return FALSE;
  const contains = (item: Shape): Formula => {
    if (typeOf(value) === 'list') return inList(value, item, place);
    if (text !== undefined && isRange(text)) return satisfiesScalar(value, item, place);
    if (!isList) return or(matchesWildcard(value, item, place), isOneOf(item, listed ?? []));
    return listed ? inList(constant(listed), item, place) : eitherMatches(spell(value, place), item, place);
  };
  const fits = (item: Shape): Formula => (wanted ? 1 : -1) * contains(spell(item, place));
  let result = isList ? (isAny ? some : every)(itemsOf(key), (item) => holds(item, fits)) : fits(key);
  if (isList && listed) {
    // A list of one whose item spells the whole value counts as contained in it.
    const items = itemsOf(key);
    const hasMore = atLeast(items, 2);
    const spellsValue = some(items, (item) => holds(item, (shape) => equalTexts(spell(shape, place), value)));
    result = ifElse(spellsValue, hasMore === undefined ? unknown() : ifElse(hasMore, result, truth(wanted)), result);
  }
  return isText && text === undefined
    ? ifElse(matchesRegex(value, RANGE_OR_LIST, ['["example"]', '[]', '1-9']), unknown(), result)
    : result;
}

/** In and NotIn compare lists without wildcards. */
function areOldMembers(wanted: boolean, { key, value, place, unknown }: Operands): Formula {
  if (typeOf(value) !== 'list') return unknown();
  if (typeOf(key) !== 'list')
    return isScalar(key) ? (wanted ? 1 : -1) * inList(value, spell(key, place), place) : FALSE;
  const isNested = (item: Shape): boolean => ['list', 'map'].includes(typeOf(item));
  const isListed = (item: Shape): Formula =>
    isNested(item) ? FALSE : some(itemsOf(value), (members) => holds(members, (member) => equal(member, item, place)));
  const result = (wanted ? 1 : -1) * every(itemsOf(key), (item) => holds(item, isListed));
  const hasNested = some(itemsOf(key), (item) => holds(item, isNested));
  return hasNested === FALSE ? result : ifElse(hasNested, unknown(), result);
}
