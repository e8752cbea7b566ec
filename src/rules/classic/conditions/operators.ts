import { parseDuration, SECOND } from '../../../values/time/duration.ts';
import { deepEqual, isNumeric, type Json } from '../../../values/json.ts';
import { compareQuantities, parseQuantity } from '../../../values/quantity.ts';
import { compareVersions, parseVersion } from '../../../values/semver.ts';
import { matchWildcard } from '../../../values/text/wildcard.ts';
import { parseNumber, SATISFIES, type Comparison } from '../pattern/scalar.ts';
import { membership, oldMembership, type Operator } from './membership.ts';

export const ORDERINGS: Readonly<Record<string, Exclude<Comparison, '' | '!'>>> = {
  GreaterThan: '>',
  GreaterThanOrEquals: '>=',
  LessThan: '<',
  LessThanOrEquals: '<=',
};

// Such a text is no number, duration, quantity or wildcard, and so equals only itself.
const WORD = /^[A-Za-z][^*?]*$/;

const equals = equality(true);
const notEquals = equality(false);

export const OPERATORS: ReadonlyMap<string, Operator> = new Map([
  ['Equals', equals],
  ['Equal', equals],
  ['NotEquals', notEquals],
  ['NotEqual', notEquals],
  ['AnyIn', membership('some', true)],
  ['AllIn', membership('every', true)],
  ['AnyNotIn', membership('some', false)],
  ['AllNotIn', membership('every', false)],
  ['In', oldMembership(true)],
  ['NotIn', oldMembership(false)],
  ...Object.entries(ORDERINGS).flatMap(([name, comparison]): [string, Operator][] => [
    [name, ordering(comparison, orderOf)],
    [`Duration${name}`, ordering(comparison, orderAsSeconds)],
  ]),
]);

export function findOperator(name: string): Operator | undefined {
  return OPERATORS.get(name) ?? [...OPERATORS].find(([known]) => known.toLowerCase() === name.toLowerCase())?.[1];
}

/** A key that is null is neither equal nor unequal to anything. */
function equality(wanted: boolean): Operator {
  return (value) => {
    const isWord = typeof value === 'string' && WORD.test(value);
    return (key) => key !== null && (isWord ? key === value : areEqual(key, value)) === wanted;
  };
}

function areEqual(key: Json, value: Json): boolean {
  if (key === value) return true;
  if (isNumeric(key)) return typeof value === 'string' && parseNumber(value) === Number(key);
  if (typeof key !== 'string') return deepEqual(key, value);
  const asDurations = orderAsDurations(key, value);
  if (asDurations !== undefined) return asDurations === 0;
  if (typeof value !== 'string') return false;
  const quantity = parseQuantity(key);
  if (!quantity) return matchWildcard(value, key);
  const other = parseQuantity(value);
  return other !== undefined && compareQuantities(quantity, other) === 0;
}

function ordering(comparison: Comparison, compare: (key: Json, value: Json) => number | undefined): Operator {
  return (value) => (key) => {
    const order = compare(key, value);
    return order !== undefined && SATISFIES[comparison](order);
  };
}

/** Compares as durations, quantities, numbers or versions, whichever both sides are first. */
function orderOf(key: Json, value: Json): number | undefined {
  const order = orderAsDurations(key, value) ?? orderAsTexts(key, value, parseQuantity, compareQuantities);
  if (order !== undefined) return order;
  const [left, right] = [numberOf(key), numberOf(value)];
  if (left !== undefined && right !== undefined) return left - right;
  return orderAsTexts(key, value, parseVersion, compareVersions);
}

function orderAsTexts<T>(
  key: Json,
  value: Json,
  parse: (text: string) => T | undefined,
  compare: (left: T, right: T) => number,
): number | undefined {
  const left = typeof key === 'string' ? parse(key) : undefined;
  const right = left && typeof value === 'string' ? parse(value) : undefined;
  return left && right ? compare(left, right) : undefined;
}

function numberOf(value: Json): number | undefined {
  if (isNumeric(value)) return Number(value);
  return typeof value === 'string' ? parseNumber(value) : undefined;
}

/** A number is seconds only beside text with a unit. */
function orderAsDurations(key: Json, value: Json): number | undefined {
  if (key === '0' || value === '0' || (typeof key !== 'string' && typeof value !== 'string')) return undefined;
  return orderAsSeconds(key, value);
}

function orderAsSeconds(key: Json, value: Json): number | undefined {
  const left = nanosecondsOf(key);
  const right = left === undefined ? undefined : nanosecondsOf(value);
  return left === undefined || right === undefined ? undefined : Number(left - right);
}

export function nanosecondsOf(value: Json): bigint | undefined {
  if (isNumeric(value)) return Number.isFinite(Number(value)) ? BigInt(Math.trunc(Number(value))) * SECOND : undefined;
  return typeof value === 'string' ? parseDuration(value) : undefined;
}
