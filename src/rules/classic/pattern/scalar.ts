import { parseDuration } from '../../../values/time/duration.ts';
import { isNumeric, type Json } from '../../../values/json.ts';
import { compareQuantities, parseQuantity } from '../../../values/quantity.ts';
import { compileWildcard, hasWildcard } from '../../../values/text/wildcard.ts';
import { meter } from '../../../values/meter.ts';

export type ScalarTest = (value: Json | undefined) => boolean;

export type Comparison = '' | '!' | '<' | '<=' | '>' | '>=';

/** Whether an order (negative, zero or positive) satisfies each comparison. */
export const SATISFIES: Readonly<Record<Comparison, (order: number) => boolean>> = {
  '': (order) => order === 0,
  '!': (order) => order !== 0,
  '<': (order) => order < 0,
  '<=': (order) => order <= 0,
  '>': (order) => order > 0,
  '>=': (order) => order >= 0,
};

export const RANGE = /^([-+]?\d+(?:\.\d+)?[A-Za-z]*)(!?)-([-+]?\d+(?:\.\d+)?[A-Za-z]*)$/;
const DECIMAL = /^[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?$/i;

/** A leaf of a pattern: a literal, or text with wildcards, comparisons and ranges joined by `|` and `&`. */
export function compileScalar(pattern: null | boolean | number | bigint | string): ScalarTest {
  if (pattern === null) return (value) => !value;
  if (typeof pattern === 'boolean') return (value) => value === pattern;
  if (isNumeric(pattern))
    return (value) => value === pattern || (typeof value === 'string' && parseNumber(value) === Number(pattern));
  meter(pattern.length * 8);
  const alternatives = alternativesOf(pattern).map((terms) =>
    terms.map((term) => translateTerm(term, compileComparison, both, either)),
  );
  const holds = balanced(
    alternatives.map((terms) => balanced(terms, both)),
    either,
  );
  const isOwnMatch = matchesItself(pattern);
  return (value) => {
    if (value === pattern && isOwnMatch) return true;
    meter(alternatives.length);
    return holds(value);
  };
}

/** A text that spells a pattern satisfies it, so that `a && b` can be asked for. A forbidden wildcard allows no such way round. */
export function matchesItself(pattern: string): boolean {
  return !pattern.split(/[|&]/).some((term) => term.trimStart().startsWith('!') && hasWildcard(term));
}

/** Joins tests as a balanced tree, so that a pattern with thousands of them does not overflow the stack. */
function balanced(tests: readonly ScalarTest[], join: typeof both): ScalarTest {
  const half = tests.length >> 1;
  return half === 0
    ? (tests[0] as ScalarTest)
    : join(balanced(tests.slice(0, half), join), balanced(tests.slice(half), join));
}

function both(left: ScalarTest, right: ScalarTest): ScalarTest {
  return (value) => left(value) && right(value);
}

function either(left: ScalarTest, right: ScalarTest): ScalarTest {
  return (value) => left(value) || right(value);
}

export function parseNumber(text: string): number | undefined {
  return DECIMAL.test(text) ? Number(text) : undefined;
}

/** Whether text is a range such as `1-10`, as opposed to `1!-10` or anything else. */
export function isRange(text: string): boolean {
  return RANGE.exec(text)?.[2] === '';
}

/** Splits a leaf into alternatives, each a list of terms that must all hold. */
export function alternativesOf(pattern: string): string[][] {
  return pattern.split('|').map((alternative) => alternative.split('&').map((term) => term.trim()));
}

/** A term is one comparison, or a range, which is two. The converter and the prover build their own tests from it. */
export function translateTerm<Test>(
  term: string,
  compare: (comparison: Comparison, operand: string) => Test,
  and: (left: Test, right: Test) => Test,
  or: (left: Test, right: Test) => Test,
): Test {
  const [, low, outside, high = ''] = RANGE.exec(term) ?? [];
  if (low !== undefined)
    return outside ? or(compare('<', low), compare('>', high)) : and(compare('>=', low), compare('<=', high));
  const comparison = ((term.length > 1 && /^(?:[<>]=?|!)/.exec(term)?.[0]) || '') as Comparison;
  return compare(comparison, term.slice(comparison.length).trim());
}

/** Compares as durations, else as quantities, else as text. An absent value counts as zero, but matches no text. */
function compileComparison(comparison: Comparison, operand: string): ScalarTest {
  const matches = compileWildcard(operand);
  const asText: ScalarTest =
    comparison === '' || comparison === '!'
      ? (value) => value !== undefined && typeof value !== 'object' && matches(String(value)) === (comparison === '')
      : () => false;
  const duration = parseDuration(operand);
  const quantity = parseQuantity(operand);
  if (duration === undefined && quantity === undefined) return asText;
  const satisfies = SATISFIES[comparison];
  const plain = /^-?\d{1,15}$/.test(operand) ? Number(operand) : undefined;
  return (value) => {
    const found = value ?? 0;
    if (plain !== undefined && typeof found === 'number') return satisfies(found - plain);
    if (typeof found !== 'string' && !isNumeric(found)) return asText(value);
    const foundDuration = duration === undefined ? undefined : parseDuration(String(found));
    if (foundDuration !== undefined && duration !== undefined) return satisfies(Number(foundDuration - duration));
    const foundQuantity = quantity && parseQuantity(String(found));
    return foundQuantity && quantity ? satisfies(compareQuantities(foundQuantity, quantity)) : asText(value);
  };
}
