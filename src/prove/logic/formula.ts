// The small logic that both policy languages are translated into. A formula is built from AND, NOT and atoms, and an
// atom states one fact about a request, such as "spec.hostPID is present" or "some container has no limits".
import type { Formula, LogicGate, Place, Test, TypedTerm } from './types.ts';

export const TRUE: Formula = 1;
export const FALSE: Formula = -1;

const EMPTY: LogicGate = { kind: 'and', parts: [] };

let gates: LogicGate[] = [EMPTY, EMPTY];
let numbers = new Map<string, Formula>();

let isLate = (): boolean => false;
let steps = 0;

/** The prover stopped without an answer. */
export class GaveUp extends Error {}

export class TimedOut extends GaveUp {}

/** A translation whose cases multiply is stopped before it fills the memory. */
const MAX_GATES = 300_000;

export function checkDeadline(): void {
  if (isLate()) throw new TimedOut('the time limit');
}

/** Forgets every formula. The prover is synchronous, and it finishes with one type of request before the next. */
export function resetFormulas(isPastDeadline = (): boolean => false): void {
  isLate = isPastDeadline;
  gates = [EMPTY, EMPTY];
  numbers = new Map();
}

export function gateKeys(): string[] {
  return [...numbers.keys()];
}

export function gateOf(formula: Formula): LogicGate {
  return gates[Math.abs(formula)] as LogicGate;
}

/** Two gates with the same key must mean the same. */
export function intern(key: string, make: () => LogicGate): Formula {
  let formula = numbers.get(key);
  if (formula === undefined) numbers.set(key, (formula = gates.push(make()) - 1));
  return formula;
}

export function all(formulas: readonly Formula[]): Formula {
  if (++steps % 1024 === 0) checkDeadline();
  if (gates.length > MAX_GATES) throw new GaveUp('a translation that grows too large');
  const parts = new Set<Formula>();
  for (const formula of formulas) {
    if (formula === FALSE) return FALSE;
    const gate = gateOf(formula);
    if (formula > 0 && gate.kind === 'and') for (const part of gate.parts) parts.add(part);
    else parts.add(formula);
  }
  for (const part of parts) {
    if (parts.has(-part)) return FALSE;
    const gate = gateOf(part);
    if (gate.kind !== 'and') continue;
    // The part is a disjunction. The other parts may already settle it, or leave it only one way to hold.
    if (gate.parts.some((inner) => parts.has(-inner))) parts.delete(part);
    else {
      const open = gate.parts.filter((inner) => !parts.has(inner));
      if (open.length > 1) continue;
      parts.delete(part);
      return all([...parts, -(open[0] ?? TRUE)]);
    }
  }
  const sorted = [...parts].sort((left, right) => left - right);
  if (sorted.length < 2) return sorted[0] ?? TRUE;
  return intern(sorted.join(), () => ({ kind: 'and', parts: sorted }));
}

export function conjunctsOf(formula: Formula): readonly Formula[] {
  const gate = gateOf(formula);
  return formula > 0 && gate.kind === 'and' ? gate.parts : [formula];
}

export function any(formulas: readonly Formula[]): Formula {
  return -all(formulas.map(not));
}

export function and(...formulas: Formula[]): Formula {
  if (formulas.length === 2 && formulas.includes(TRUE))
    return (formulas[0] === TRUE ? formulas[1] : formulas[0]) as Formula;
  return all(formulas);
}

export function or(...formulas: Formula[]): Formula {
  return -and(...formulas.map(not));
}

export function not(formula: Formula): Formula {
  return -formula;
}

export function implies(premise: Formula, conclusion: Formula): Formula {
  return or(-premise, conclusion);
}

export function iff(left: Formula, right: Formula): Formula {
  return ifElse(left, right, -right);
}

export function ifElse(test: Formula, whenTrue: Formula, whenFalse: Formula): Formula {
  return whenTrue === whenFalse ? whenTrue : or(and(test, whenTrue), and(-test, whenFalse));
}

export function truth(value: boolean): Formula {
  return value ? TRUE : FALSE;
}

/** Gives an atom that the logic does not model. A proof must hold whichever way it goes. */
export function choice(key: string, place: Place): Formula {
  return intern(`choice ${key}`, () => ({ kind: 'choice', place }));
}

export function satisfies(subject: TypedTerm, test: Test): Formula {
  return intern(`${subject.term.id} ${subject.type} ${test.key}`, () => ({ kind: 'test', subject, test }));
}

export function areSame(one: TypedTerm, other: TypedTerm): Formula {
  const [left, right] = one.term.id < other.term.id ? [one, other] : [other, one];
  return intern(`same ${left.type} ${left.term.id} ${right.term.id}`, () => ({ kind: 'same', left, right }));
}
