// Finds a value for one text or number that passes some tests and fails others, or shows that there is none.
import { LRUCache } from 'lru-cache';
import type { Value } from '../../cel/index.ts';
import { NUMBER_SYNTAX, oneOf, regexTest } from '../logic/text.ts';
import type { Formula, Test, TermType } from '../logic/types.ts';
import { typeOfValue } from '../logic/value.ts';
import { findText, type LanguageConstraint } from './automata.ts';

/** The test must hold if `literal` is positive, and must not if it is negative. */
export interface Constraint {
  readonly test: Test;
  readonly literal: Formula;
}

const FALLBACKS: readonly Value[] = ['example', 'other', '', '1', '2', 1, 2, 0, 3, -1, 1.5, 0.5, -0.5];

export function meets(constraints: readonly Constraint[], value: Value): boolean {
  return constraints.every(({ test, literal }) => test.holds(value as never) === literal > 0);
}

/** Gives the only values that can meet the constraints, if one of the tests lists them. */
export function finiteValues(constraints: readonly Constraint[]): Value[] | undefined {
  const listed = constraints.find(({ test, literal }) => literal > 0 && test.values)?.test.values;
  return listed?.filter((value) => meets(constraints, value));
}

/** Distinct values that meet the constraints, the preferred and the readable ones first. */
export function* valuesFor(
  type: TermType,
  constraints: readonly Constraint[],
  preferred: readonly Value[] = [],
): Generator<Value, void> {
  const finite = finiteValues(constraints);
  const samples = constraints
    .toSorted((left, right) => Math.sign(right.literal) - Math.sign(left.literal))
    .flatMap(({ test }) => test.samples);
  const tried = new Set<Value>();
  for (const value of [...preferred, ...(finite ?? [...samples, ...FALLBACKS, ...midpoints(constraints)])]) {
    if (tried.has(value) || typeOfValue(value) !== type) continue;
    tried.add(value);
    if (meets(constraints, value)) yield value;
  }
  if (finite || type !== 'string') return;
  const found: string[] = [];
  while (found.length < MAX_SEARCHES) {
    const others = found.length > 0 ? [{ test: oneOf(found), literal: -1 }] : [];
    const text = search([...constraints, ...others]);
    if (typeof text !== 'string') return;
    found.push(text);
    if (!tried.has(text) && meets(constraints, text)) yield text;
  }
}

const MAX_SEARCHES = 4;

function midpoints(constraints: readonly Constraint[]): number[] {
  const amounts = constraints.flatMap(({ test: { bound } }) =>
    bound?.measure === 'number' ? [Number(bound.amount)] : [],
  );
  return amounts.flatMap((one) => amounts.map((other) => (one + other) / 2));
}

const searches = new LRUCache<string, { text: string | null | undefined }>({ max: 20_000 });

function search(constraints: readonly Constraint[]): string | null | undefined {
  const memberships = constraints.flatMap(({ test, literal }): LanguageConstraint[] => {
    const language = test.language ?? (literal > 0 ? test.within : undefined);
    return language ? [{ language, isIn: literal > 0 }] : [];
  });
  const key = memberships
    .map((each) => JSON.stringify(each))
    .sort()
    .join();
  let entry = searches.get(key);
  if (!entry) searches.set(key, (entry = { text: findText(memberships) }));
  return entry.text;
}

/** Whether an amount would have to reach one bound and stay under a lower one. */
function boundsClash(type: TermType, constraints: readonly Constraint[]): boolean {
  return constraints.some(({ test: { bound: low }, literal }) => {
    if (!low || literal < 0 || (type === 'string') === (low.measure === 'number')) return false;
    return constraints.some(
      ({ test: { bound: high }, literal: other }) =>
        other < 0 &&
        high?.measure === low.measure &&
        (low.amount > high.amount || (low.amount >= high.amount && (low.isStrict || !high.isStrict))),
    );
  });
}

/** Whether no number is written as a text that meets the constraints on its text. */
function cannotBeWritten(constraints: readonly Constraint[]): boolean {
  const onText = constraints.flatMap(({ test, literal }) =>
    test.written ? [{ test: { ...test, language: test.written }, literal }] : [],
  );
  return onText.length > 0 && search([...onText, { test: regexTest(NUMBER_SYNTAX), literal: 1 }]) === null;
}

/** Gives true only if no value at all meets the constraints. */
export function isContradictory(type: TermType, constraints: readonly Constraint[]): boolean {
  const finite = finiteValues(constraints);
  if (finite) return finite.length === 0;
  if (boundsClash(type, constraints)) return true;
  if (type !== 'string') return cannotBeWritten(constraints);
  if (meets(constraints, 'example')) return false;
  if (constraints.some(({ test, literal }) => literal > 0 && test.samples.some((sample) => meets(constraints, sample))))
    return false;
  return search(constraints) === null;
}

/** Cuts contradictory constraints down to a few that still contradict each other, so that the solver learns more. */
export function unsatisfiableCore(type: TermType, constraints: readonly Constraint[]): Constraint[] {
  let core = [...constraints];
  for (const constraint of constraints.toSorted((left, right) => left.literal - right.literal)) {
    const rest = core.filter((each) => each !== constraint);
    if (isContradictory(type, rest)) core = rest;
  }
  return core;
}
