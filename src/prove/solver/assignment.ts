import { gateOf } from '../logic/formula.ts';
import type { Formula, Quantifier, Term, TypedTerm } from '../logic/types.ts';
import { unsatisfiableCore, type Constraint, finiteValues, isContradictory } from './scalars.ts';

/** Texts or numbers that must be equal, with all the constraints on them. */
export interface EqualityClass {
  readonly members: TypedTerm[];
  readonly constraints: Constraint[];
  /** The equalities that join them. */
  readonly links: Formula[];
}

/** The atoms that are enough to make a formula true. Any other atom may go either way. */
export class Assignment {
  readonly literals = new Set<Formula>();
  /** This holds every term that an atom speaks of, with the lists and maps that hold it. */
  readonly terms = new Set<Term>();
  readonly refuted: { readonly literal: Formula; readonly quantifier: Quantifier }[] = [];
  /** The items that were made up to satisfy a quantifier. */
  readonly witnesses = new Map<Term, Quantifier>();
  readonly differences: { readonly literal: Formula; readonly left: TypedTerm; readonly right: TypedTerm }[] = [];
  readonly #groups = new Map<TypedTerm, EqualityClass>();

  get groups(): EqualityClass[] {
    return [...new Set(this.#groups.values())];
  }

  groupOf(subject: TypedTerm): EqualityClass {
    let group = this.#groups.get(subject);
    if (!group) this.#groups.set(subject, (group = { members: [subject], constraints: [], links: [] }));
    return group;
  }

  add(literal: Formula): void {
    const atom = gateOf(literal);
    this.literals.add(literal);
    if (atom.kind === 'flag') this.#mention(atom.term);
    else if (atom.kind === 'some') {
      this.#mention(atom.range);
      if (literal < 0 && atom.count === 1) this.refuted.push({ literal, quantifier: atom });
    } else if (atom.kind === 'test') {
      this.#mention(atom.subject.term);
      this.groupOf(atom.subject).constraints.push({ test: atom.test, literal });
    } else if (atom.kind === 'same') {
      const { left, right } = atom;
      this.#mention(left.term);
      this.#mention(right.term);
      if (literal > 0) this.#join(this.groupOf(left), this.groupOf(right), literal);
      else this.differences.push({ literal, left, right });
    }
  }

  /** Sets of literals that cannot all be true of any texts and numbers. */
  contradictions(): Formula[][] {
    const literalsOf = (constraints: readonly Constraint[]): Formula[] => constraints.map(({ literal }) => literal);
    const impossible = this.groups.flatMap(({ members, constraints, links }) => {
      const { type } = members[0] as TypedTerm;
      return isContradictory(type, constraints)
        ? [[...literalsOf(unsatisfiableCore(type, constraints)), ...links]]
        : [];
    });
    const indistinct = this.differences.flatMap(({ literal, left, right }) => {
      const [one, other] = [this.groupOf(left), this.groupOf(right)];
      if (one === other) return [[literal, ...one.links]];
      const [mine, theirs] = [finiteValues(one.constraints), finiteValues(other.constraints)];
      if (mine?.length !== 1 || theirs?.length !== 1 || mine[0] !== theirs[0]) return [];
      return [[literal, ...[one, other].flatMap(({ constraints, links }) => [...literalsOf(constraints), ...links])]];
    });
    return [...impossible, ...indistinct];
  }

  #join(into: EqualityClass, from: EqualityClass, link: Formula): void {
    if (into === from) return;
    into.members.push(...from.members);
    into.constraints.push(...from.constraints);
    into.links.push(...from.links, link);
    for (const member of from.members) this.#groups.set(member, into);
  }

  #mention(term: Term): void {
    if (this.terms.has(term)) return;
    this.terms.add(term);
    const { origin, parent } = term;
    if (parent) this.#mention(parent);
    if (origin.kind === 'entry' && typeof origin.key !== 'string') this.#mention(origin.key.term);
    if (origin.kind === 'call') for (const arg of origin.args) if (arg.kind === 'term') this.#mention(arg.term);
  }
}
