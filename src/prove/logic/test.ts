import { intern } from './formula.ts';
import type { Formula, Test, TypedTerm } from './types.ts';

export function satisfies(subject: TypedTerm, test: Test): Formula {
  return intern(`${subject.term.id} ${subject.type} ${test.key}`, () => ({ kind: 'test', subject, test }));
}

export function areSame(one: TypedTerm, other: TypedTerm): Formula {
  const [left, right] = one.term.id < other.term.id ? [one, other] : [other, one];
  return intern(`same ${left.type} ${left.term.id} ${right.term.id}`, () => ({ kind: 'same', left, right }));
}
