// What an expression evaluates to when the request is unknown: a few cases, each with the formula under which it
// applies. For example, `object.spec.hostPID` is true, false or an error, by whether the field is present and set.
import type { Value } from '../../cel/index.ts';
import { isPlainMap } from '../../cel/values/value.ts';
import { and, any, FALSE, or, TRUE } from './formula.ts';
import type { Case, Cases, Cause, Formula, Shape, Term, TermType } from './types.ts';

const NO_VALUE: Shape = { kind: 'absent' };
export const ABSENT = only(NO_VALUE);
export const NULL = known(null);
export const ERROR = failure('other');

export function constant(value: Value): Shape {
  return { kind: 'constant', value };
}

export function only(shape: Shape): Cases {
  return [{ when: TRUE, shape }];
}

export function known(value: Value): Cases {
  return only(constant(value));
}

export function failure(cause: Cause): Cases {
  return only({ kind: 'error', cause });
}

export function boolean(formula: Formula): Cases {
  return merge([
    { when: formula, shape: constant(true) },
    { when: -formula, shape: constant(false) },
  ]);
}

export function mapOf(fields: Readonly<Record<string, Cases>>, base?: Term): Shape {
  return { kind: 'map', base, fields: new Map(Object.entries(fields)) };
}

export function typeOfValue(value: Value): TermType {
  if (typeof value === 'number')
    return Number.isInteger(value) ? 'integer' : Number.isFinite(value) ? 'fraction' : 'other';
  if (typeof value === 'bigint') return 'integer';
  if (typeof value === 'string') return 'string';
  if (typeof value === 'boolean') return 'boolean';
  if (value === null) return 'null';
  return Array.isArray(value) ? 'list' : isPlainMap(value) ? 'map' : 'other';
}

export function typeOf(shape: Shape): TermType {
  if (shape.kind === 'term') return shape.type;
  if (shape.kind === 'constant') return typeOfValue(shape.value);
  return shape.kind === 'list' || shape.kind === 'map' ? shape.kind : 'other';
}

export function isNumber(shape: Shape): boolean {
  return typeOf(shape) === 'integer' || typeOf(shape) === 'fraction';
}

export function isConstant(shape: Shape | undefined, value: Value): boolean {
  return shape?.kind === 'constant' && shape.value === value;
}

/** Gives the text, if the shape is one that the policy spells out. */
export function literalOf(shape: Shape | undefined): string | undefined {
  return shape?.kind === 'constant' && typeof shape.value === 'string' ? shape.value : undefined;
}

const reads = new WeakMap<Term, Cases>();

/** Splits a term by its type. Booleans and null become constants. */
export function read(term: Term): Cases {
  let cases = reads.get(term);
  if (!cases) {
    const typed = term.types.flatMap((type): Case[] => {
      const when = term.is(type);
      if (type === 'boolean') return guarded(when, boolean(term.flag('true')));
      return [{ when, shape: type === 'null' ? constant(null) : term.as(type) }];
    });
    reads.set(term, (cases = merge([...typed, { when: -term.present, shape: NO_VALUE }])));
  }
  return cases;
}

function guarded(guard: Formula, cases: Cases): Case[] {
  return cases.map(({ when, shape }) => ({ when: and(guard, when), shape }));
}

function isSameShape(left: Shape | undefined, right: Shape | undefined): boolean {
  if (left === right) return true;
  if (left?.kind === 'constant') return isConstant(right, left.value);
  if (left?.kind === 'error') return right?.kind === 'error' && right.cause === left.cause;
  return left?.kind === 'optional' && right?.kind === 'optional' && isSameShape(left.content, right.content);
}

/** Joins the cases that have the same shape, and drops those that cannot apply. */
export function merge(cases: Cases): Cases {
  const merged: Case[] = [];
  for (const each of cases) {
    if (each.when === FALSE) continue;
    const at = merged.findIndex(({ shape }) => isSameShape(shape, each.shape));
    if (at < 0) merged.push(each);
    else merged[at] = { when: or((merged[at] as Case).when, each.when), shape: each.shape };
  }
  // The last case that is left must be the one that applies.
  return merged.length === 1 ? only((merged[0] as Case).shape) : merged;
}

/** Goes on from every case, errors included. */
export function branch(cases: Cases, next: (shape: Shape) => Cases): Cases {
  if (cases.length === 1) return next((cases[0] as Case).shape);
  return merge(cases.flatMap(({ when, shape }) => guarded(when, next(shape))));
}

/** Goes on from every case but an error, which stays the result. */
export function bind(cases: Cases, next: (shape: Shape) => Cases): Cases {
  return branch(cases, (shape) => (shape.kind === 'error' ? only(shape) : next(shape)));
}

/** Goes on from every combination of cases. The first error is the result. */
export function bindAll(values: readonly Cases[], next: (shapes: Shape[]) => Cases, taken: Shape[] = []): Cases {
  const first = values[taken.length];
  return first ? bind(first, (shape) => bindAll(values, next, [...taken, shape])) : next(taken);
}

export function choose(test: Formula, whenTrue: () => Cases, whenFalse: () => Cases): Cases {
  if (test === TRUE) return whenTrue();
  if (test === FALSE) return whenFalse();
  return merge([...guarded(test, whenTrue()), ...guarded(-test, whenFalse())]);
}

export function holds(cases: Cases, test: (shape: Shape) => Formula | boolean): Formula {
  const results = cases.map(({ shape }) => test(shape));
  if (results.every((result) => result === true || result === TRUE)) return TRUE;
  return any(
    cases.map(({ when }, at) => {
      const result = results[at] as Formula | boolean;
      return typeof result === 'number' ? and(when, result) : result ? when : FALSE;
    }),
  );
}

export function is(cases: Cases, value: Value): Formula {
  return holds(cases, (shape) => isConstant(shape, value));
}

export function isError(cases: Cases, cause?: Cause): Formula {
  return holds(cases, (shape) => shape.kind === 'error' && (cause ?? shape.cause) === shape.cause);
}

export function isPresent(cases: Cases): Formula {
  return -holds(cases, ({ kind }) => kind === 'absent');
}

export function orElse(cases: Cases, fallback: Cases): Cases {
  if (!cases.some(({ shape }) => shape.kind === 'absent')) return cases;
  return branch(cases, (shape) => (shape.kind === 'absent' ? fallback : only(shape)));
}

/** Gives the cases that are values, for use where an error or an absence has been ruled out. */
export function valuesIn(cases: Cases): Cases {
  return merge(cases.filter(({ shape }) => shape.kind !== 'error' && shape.kind !== 'absent'));
}

/** Translates the body of a loop once for each item, however many formulas are built from it. */
export function memoize<Key, Result>(compute: (key: Key) => Result): (key: Key) => Result {
  const results = new Map<Key, Result>();
  return (key) => {
    if (!results.has(key)) results.set(key, compute(key));
    return results.get(key) as Result;
  };
}

/** The time at which unknown functions are run and witnesses are judged. A proof holds at any time. */
export const NOW = new Date().setUTCHours(0, 0, 0, 0);
