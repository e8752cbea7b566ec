// The leaves of a pattern, such as `?*`, `<=2Gi` or `80 | 8000-8999`.
import {
  alternativesOf,
  type Comparison,
  compileScalar,
  matchesItself,
  SATISFIES,
  translateTerm,
} from '../../rules/classic/pattern/scalar.ts';
import type { Json } from '../../values/json.ts';
import { parseQuantity, quantityToNumber } from '../../values/quantity.ts';
import { parseDuration } from '../../values/time/duration.ts';
import { predicate } from '../logic/calls.ts';
import { all, and, any, FALSE, ifElse, or, satisfies, truth } from '../logic/formula.ts';
import {
  DECIMAL,
  DURATION,
  equalNumbers,
  hasAmount,
  orderHolds,
  orderOfNumbers,
  orderOfText,
  piecewise,
  QUANTITY,
} from '../logic/numbers.ts';
import { naming } from '../logic/place.ts';
import {
  containsWildcard,
  equalTexts,
  matchesAnyGlob,
  matchesRegex,
  matchesWildcard,
  numberText,
} from '../logic/text.ts';
import type { Formula, Place, Shape, TypedTerm } from '../logic/types.ts';
import { constant, isNumber, typeOf } from '../logic/value.ts';

type Scalar = null | boolean | number | bigint | string;

/** A pattern of this form has no operator and is no amount, so it is only a wildcard. */
const PLAIN_PATTERN = "^[A-Za-z](?:[^|&]*[!-%'-{}~])?$";

/** Whether a value that may be absent satisfies a leaf. */
export function satisfiesScalar(pattern: Shape, value: Shape, place: Place): Formula {
  if (pattern.kind !== 'constant') return satisfiesUnknown(pattern, value, place);
  const leaf = pattern.value as Scalar;
  if (value.kind === 'absent') return truth(compileScalar(leaf)(undefined));
  if (value.kind === 'constant') return truth(compileScalar(leaf)(value.value as Json));
  if (value.kind !== 'term' || value.type === 'list' || value.type === 'map' || typeof leaf === 'boolean') return FALSE;
  const isText = value.type === 'string';
  if (leaf === null) return isText ? equalTexts(value, constant('')) : equalNumbers(value, constant(0));
  if (typeof leaf !== 'string')
    return isText ? orderOfText(value, DECIMAL, Number(leaf)).equal : equalNumbers(value, pattern);
  const number = value.term.hints.textOf;
  if (number?.type === 'integer') return satisfiesScalar(pattern, number, place);
  const satisfiesTerm = (term: string): Formula =>
    translateTerm(term, (...test) => compares(...test, value, place), and, or);
  const alternatives = alternativesOf(leaf).map((terms) => all(terms.map(satisfiesTerm)));
  // A text that spells the pattern itself mostly satisfies it.
  return or(
    any(alternatives),
    isText && matchesItself(leaf) && /^[!<>\s]|[|&]|\s$|\d!?-/.test(leaf) ? equalTexts(value, pattern) : FALSE,
  );
}

function satisfiesUnknown(pattern: Shape, value: Shape, place: Place): Formula {
  const where = naming(place, 'a pattern that comes from the request');
  const unknown =
    value.kind === 'absent'
      ? predicate('absent satisfies', (leaf: Scalar) => compileScalar(leaf)(undefined), where, [pattern])
      : predicate('satisfies', (leaf: Scalar, found: Json) => compileScalar(leaf)(found), where, [pattern, value]);
  if (isNumber(pattern))
    return isNumber(value) ? equalNumbers(pattern, value) : typeOf(value) === 'string' ? unknown : FALSE;
  if (typeOf(value) === 'string') {
    return ifElse(
      matchesRegex(pattern, PLAIN_PATTERN),
      matchesWildcard(pattern, value, place),
      or(and(equalTexts(pattern, value), -containsWildcard(pattern)), unknown),
    );
  }
  return value.kind === 'absent' ? and(-matchesRegex(pattern, PLAIN_PATTERN), unknown) : unknown;
}

/** Compares as durations if both sides are durations, or else as quantities, or else as texts. */
function compares(comparison: Comparison, operand: string, value: TypedTerm, place: Place): Formula {
  const [duration, quantity] = [parseDuration(operand), parseQuantity(operand)];
  const accepts = SATISFIES[comparison];
  if (value.type !== 'string' && (duration !== undefined || quantity)) {
    if (/^-?\d{1,15}$/.test(operand))
      return orderHolds(orderOfNumbers(value, constant(Number(operand)), place), accepts);
    const holds = compileScalar(comparison + operand);
    // A fraction is rounded up to billionths. Between these sizes, floating point cannot say where that happens.
    const nanos = quantity?.nanos ?? 0n;
    const isSharp = value.type === 'integer' || (nanos > 0n && nanos < 10n ** 15n) || nanos > 10n ** 17n;
    const amount = quantity ? quantityToNumber(quantity) : 0;
    const points =
      value.type === 'integer' || nanos >= 10n ** 15n ? [0, amount] : [Number(nanos - 1n) / 1e9, Number(nanos) / 1e9];
    const exact = isSharp ? piecewise(value, points, holds) : undefined;
    const samples = points.flatMap((point) => [point, point + 0.5, point - 0.5, point * 1.5, point / 3]);
    return (
      exact ??
      satisfies(value, {
        key: `pattern ${comparison}${operand}`,
        holds,
        samples,
        place: naming(place, 'a fraction compared with a quantity'),
      })
    );
  }
  const matches =
    comparison === '' || comparison === '!'
      ? matchesAnyGlob(value.type === 'string' ? value : numberText(value, place), [operand])
      : undefined;
  let result = matches === undefined ? FALSE : comparison === '' ? matches : -matches;
  for (const [measure, amount] of [
    [QUANTITY, quantity?.nanos],
    [DURATION, duration],
  ] as const) {
    if (amount !== undefined)
      result = ifElse(hasAmount(value, measure), orderHolds(orderOfText(value, measure, amount), accepts), result);
  }
  return result;
}
