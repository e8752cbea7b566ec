// Facts about numbers, and about the amounts that texts spell: quantities, durations and decimals.
import { parseNumber } from '../../rules/classic/pattern/scalar.ts';
import { formatQuantity, parseQuantity } from '../../values/quantity.ts';
import { formatDuration, parseDuration } from '../../values/time/duration.ts';
import { predicate } from './calls.ts';
import { and, any, areSame, FALSE, ifElse, satisfies, TRUE, truth } from './formula.ts';
import { naming } from './place.ts';
import type { Formula, Language, Place, Shape, Test, TypedTerm } from './types.ts';

type Amount = number | bigint;

/** This says how two values compare. At most one of the three holds, and none does where they have no order. */
export interface Ordering {
  readonly less: Formula;
  readonly equal: Formula;
  readonly greater: Formula;
}

export function orderHolds({ less, equal, greater }: Ordering, accepts: (sign: number) => boolean): Formula {
  return any([less, equal, greater].filter((_, at) => accepts(at - 1)));
}

export function reverse({ less, equal, greater }: Ordering): Ordering {
  return { less: greater, equal, greater: less };
}

function orderOfBounds(isDefined: Formula, reaches: Formula, exceeds: Formula): Ordering {
  return {
    less: and(isDefined, -reaches, -exceeds),
    equal: and(isDefined, reaches, -exceeds),
    greater: and(isDefined, exceeds),
  };
}

function passes(number: TypedTerm, amount: Amount, isStrict: boolean): Formula {
  const isWhole = typeof amount === 'bigint' || Number.isInteger(amount);
  if (number.type === 'integer' && (isStrict || !isWhole) && Number.isFinite(Number(amount))) {
    const next = BigInt(typeof amount === 'bigint' ? amount : Math.floor(amount)) + 1n;
    return passes(number, Number.isSafeInteger(Number(next)) ? Number(next) : next, false);
  }
  // A fraction never equals a whole number, so both bounds are one test.
  if (number.type === 'fraction' && isWhole && !isStrict) return passes(number, amount, true);
  const near = Number(amount);
  return (
    number.term.hints.atLeast?.(near) ??
    satisfies(number, {
      key: `${isStrict ? '>' : '>='} ${amount}`,
      holds: (value: Amount) => (isStrict ? value > amount : value >= amount),
      samples: [amount, near - 1, near + 1, near - 0.5, near + 0.5],
      bound: { measure: 'number', amount, isStrict },
    })
  );
}

function orderToAmount(number: TypedTerm, amount: Amount): Ordering {
  return orderOfBounds(TRUE, passes(number, amount, false), passes(number, amount, true));
}

export function equalNumbers(left: Shape, right: Shape): Formula {
  if (left.kind === 'constant') {
    if (right.kind !== 'constant') return equalNumbers(right, left);
    return truth(
      !((left.value as Amount) < (right.value as Amount)) && (left.value as Amount) <= (right.value as Amount),
    );
  }
  if (right.kind === 'constant') return orderToAmount(left as TypedTerm, right.value as Amount).equal;
  if (left === right) return TRUE;
  if ((left as TypedTerm).type !== (right as TypedTerm).type) return FALSE;
  const same = areSame(left as TypedTerm, right as TypedTerm);
  const [some, others] = [left, right].map((side) => (side as TypedTerm).term.hints.atLeast?.(1));
  // When two sizes are compared, the prover at least knows whether each is zero.
  return some && others ? ifElse(some, and(others, same), -others) : same;
}

export function orderOfNumbers(left: Shape, right: Shape, place: Place): Ordering {
  if (left.kind === 'term' && right.kind === 'constant') return orderToAmount(left, right.value as Amount);
  if (right.kind === 'term' && (left.kind !== 'term' || left.term.id > right.term.id))
    return reverse(orderOfNumbers(right, left, place));
  const equal = equalNumbers(left, right);
  const where = naming(place, 'a comparison of two numbers of the request');
  const isLess = predicate('less', (one: Amount, other: Amount) => one < other, where, [left, right]);
  return { less: and(-equal, isLess), equal, greater: and(-equal, -isLess) };
}

/** Models a function of a number that changes its answer only at the given points, by asking it at and between them. */
export function piecewise(
  number: TypedTerm,
  points: readonly number[],
  holds: (value: number) => boolean,
): Formula | undefined {
  if (points.some((point) => !(Math.abs(point) < 2 ** 50))) return undefined;
  const sorted = [...new Set(points)].sort((left, right) => left - right);
  const isWhole = number.type === 'integer';
  const pieces = [-Infinity, ...sorted].flatMap((low, at) => {
    const high = sorted[at] ?? Infinity;
    const start = Number.isFinite(low) ? low : Math.min(high, 0) - 2;
    const next = Math.floor(start) + 1;
    const inside = isWhole ? next : (start + Math.min(high, next)) / 2;
    const above = at === 0 ? TRUE : passes(number, low, true);
    const between =
      inside < high && holds(inside) ? [and(above, high === Infinity ? TRUE : -passes(number, high, false))] : [];
    const isAtPoint = high !== Infinity && Number.isInteger(high) === isWhole && holds(high);
    return isAtPoint ? [...between, orderToAmount(number, high).equal] : between;
  });
  return any(pieces);
}

export interface Measure {
  readonly name: string;
  readonly parse: (text: string) => Amount | undefined;
  /** Spells the amount and some that lie near it. */
  readonly near: (amount: Amount) => string[];
  readonly within: Language;
}

function neighbours(amount: Amount, steps: readonly bigint[]): bigint[] {
  const exact = BigInt(amount);
  return [exact, exact * 2n, exact / 2n, ...steps.flatMap((step) => [exact + step, exact - step])];
}

export const QUANTITY: Measure = {
  name: 'quantity',
  parse: (text) => parseQuantity(text)?.nanos,
  near: (amount) =>
    neighbours(amount, [10n ** 9n, 10n ** 6n]).flatMap((nanos) =>
      (['BinarySI', 'DecimalSI', 'DecimalExponent'] as const).map((format) =>
        formatQuantity({ nanos, format, places: 0 }),
      ),
    ),
  within: { regex: '^[+-]?(?:\\d+\\.?\\d*|\\.\\d+)(?:[KMGTPE]i|[eE][+-]?\\d+|[numkMGTPE])?$' },
};

export const DURATION: Measure = {
  name: 'duration',
  parse: parseDuration,
  near: (amount) =>
    neighbours(amount, [60n * 10n ** 9n, 10n ** 9n, 1n]).flatMap((nanos) => [
      formatDuration(nanos),
      `${Number(nanos) / 6e10}m`,
    ]),
  within: { regex: '^[+-]?(?:0|(?:(?:\\d+\\.?\\d*|\\.\\d+)(?:[nu\u00b5\u03bcm]?s|m|h))+)$' },
};

export const DECIMAL: Measure = {
  name: 'decimal',
  parse: parseNumber,
  near: (amount) => [0, 1, -1, 0.5, -0.5].flatMap((step) => [`${Number(amount) + step}`, `0${Number(amount) + step}`]),
  within: { regex: '^[+-]?(?:\\d+\\.?\\d*|\\.\\d+)(?:[eE][+-]?\\d+)?$' },
};

function measurable({ name, parse, near, within }: Measure): Test {
  const holds = (text: string): boolean => parse(text) !== undefined;
  return {
    key: name,
    holds,
    samples: [...near(name === 'decimal' ? 1 : 10n ** 9n), '0', '9999999h'],
    within,
    bound: { measure: name, amount: -Infinity, isStrict: false },
  };
}

export function hasAmount(text: Shape, measure: Measure): Formula {
  if (text.kind === 'constant') return truth(measure.parse(text.value as string) !== undefined);
  return satisfies(text as TypedTerm, measurable(measure));
}

/** Compares the amount that an unknown text spells with a known amount. */
export function orderOfText(text: TypedTerm, measure: Measure, amount: Amount): Ordering {
  const bounded = (isStrict: boolean): Formula =>
    satisfies(text, {
      key: `${measure.name} ${isStrict ? '>' : '>='} ${amount}`,
      holds: (value: string) => {
        const found = measure.parse(value);
        return found !== undefined && (isStrict ? found > amount : found >= amount);
      },
      samples: measure.near(amount),
      bound: { measure: measure.name, amount, isStrict },
    });
  return orderOfBounds(hasAmount(text, measure), bounded(false), bounded(true));
}
