// The solver. It looks for atoms that make a formula true, and checks them against what is known of texts, numbers,
// lists and maps. Where they contradict that, it learns a lemma and looks again. Every lemma is true of every request,
// so a search that runs out of assignments is a proof.
//
// "Some item is X" gets a made-up item, and "no item is Y" is applied to every item that is known. A list therefore
// holds just the items that the formula needs, and no bound on its length is assumed.
import { equalCases } from '../logic/equality.ts';
import { and, checkDeadline, gateOf, GaveUp, implies, or, TRUE } from '../logic/formula.ts';
import { keyOf } from '../logic/maps.ts';
import { NOWHERE } from '../logic/place.ts';
import { equalTexts } from '../logic/text.ts';
import type { Formula, Quantifier, Term } from '../logic/types.ts';
import { read } from '../logic/value.ts';
import { Assignment } from './assignment.ts';
import { Sat } from './sat.ts';

/** Gives what may be assumed of a term, such as its schema. */
export type Facts = (term: Term) => Formula;

/** Quantifiers that alternate over one list can ask for new items forever. */
const MAX_ITEMS_IN_LIST = 64;

export class Search {
  readonly #sat = new Sat();
  readonly #goal: Formula;
  readonly #facts: Facts;
  readonly #lemmas = new Map<string, Formula>();
  readonly #witnesses = new Map<string, Term>();
  /** Lemmas that the SAT solver does not have yet. */
  readonly #pending = new Set<Formula>();

  constructor(goal: Formula, facts: Facts) {
    this.#goal = goal;
    this.#facts = facts;
    this.#sat.add([goal]);
  }

  /** Gives undefined if no request satisfies the goal. An assignment may still fail on an unmodelled function. */
  next(): Assignment | undefined {
    while (!this.#sat.isUnsatisfiable) {
      checkDeadline();
      const assignment = this.#justify();
      if (!assignment) continue;
      const contradictions = assignment.contradictions();
      if (contradictions.length === 0 && this.#pending.size === 0) return assignment;
      for (const literals of contradictions) this.exclude(literals);
      for (const lemma of this.#pending) this.#sat.add([lemma]);
      this.#pending.clear();
    }
    return undefined;
  }

  /** Rules out that these literals hold together. */
  exclude(literals: Iterable<Formula>): void {
    this.#sat.add(Array.from(literals, (literal) => -literal));
  }

  /** Decides as little as makes the goal true, with the lemmas that bear on it. It gives undefined after a conflict. */
  #justify(): Assignment | undefined {
    const assignment = new Assignment();
    const visited = new Set<Formula>();
    let stack = [this.#goal];
    while (stack.length > 0) {
      for (let formula = stack.pop(); formula !== undefined; formula = stack.pop()) {
        if (visited.has(formula) || this.#pending.has(formula)) continue;
        visited.add(formula);
        const gate = gateOf(formula);
        if (gate.kind !== 'and') {
          assignment.add(formula);
          if (gate.kind === 'some' && formula > 0) stack.push(this.#witnessLemma(formula, gate, assignment));
        } else if (formula > 0) stack.push(...gate.parts);
        else {
          const reason = this.#satisfyOne(gate.parts, visited);
          if (reason === undefined) return undefined;
          stack.push(reason);
        }
      }
      stack = this.#lemmasFor(assignment).filter((lemma) => !visited.has(lemma) && !this.#pending.has(lemma));
    }
    return assignment;
  }

  /** Makes one of the parts false, and gives its negation. To leave a field out is the cheapest way. */
  #satisfyOne(parts: readonly Formula[], visited: ReadonlySet<Formula>): Formula | undefined {
    let [best, bestScore] = [TRUE, -Infinity];
    for (const part of parts) {
      const value = this.#sat.value(-part);
      if (value < 0) continue;
      if (visited.has(-part)) return -part;
      const score = (value > 0 ? 1000 : this.#sat.priority(-part)) + (part > 0 ? 0.01 : 0);
      if (score > bestScore) [best, bestScore] = [-part, score];
    }
    return this.#sat.value(best) > 0 || this.#sat.decide(best) ? best : undefined;
  }

  #lemma(key: string, make: () => Formula): Formula {
    let lemma = this.#lemmas.get(key);
    if (lemma === undefined) {
      this.#lemmas.set(key, (lemma = make()));
      if (lemma !== TRUE) this.#pending.add(lemma);
    }
    return lemma;
  }

  #witnessLemma(literal: Formula, quantifier: Quantifier, assignment: Assignment): Formula {
    const { range, variable, body, count, instantiate } = quantifier;
    const key = `${variable.id} ${body}`;
    const witness = this.#witnesses.get(key) ?? range.anyMember(variable.origin.kind === 'entry' ? 'map' : 'list');
    this.#witnesses.set(key, witness);
    if (count > (assignment.witnesses.get(witness)?.count ?? 0)) assignment.witnesses.set(witness, quantifier);
    return this.#lemma(`witness ${literal}`, () => implies(literal, and(witness.isMember, instantiate(witness))));
  }

  #lemmasFor({ terms, refuted, literals }: Assignment): Formula[] {
    const lemmas: Formula[] = [];
    const members = new Map<Term, Term[]>();
    for (const term of terms) {
      lemmas.push(this.#lemma(`facts ${term.id}`, () => this.#facts(term)));
      const { origin, parent } = term;
      if (!parent || origin.kind === 'key') continue;
      const siblings = members.get(parent) ?? [];
      members.set(parent, siblings);
      if (origin.kind === 'entry') {
        // Two names for one key denote one entry.
        for (const other of siblings) {
          if (other.origin.kind !== 'entry' || (term.name !== undefined && other.name !== undefined)) continue;
          const key = `entries ${Math.min(term.id, other.id)} ${Math.max(term.id, other.id)}`;
          lemmas.push(
            this.#lemma(key, () =>
              implies(equalTexts(keyOf(term), keyOf(other)), equalCases(read(term), read(other), NOWHERE)),
            ),
          );
        }
      }
      if (siblings.push(term) > MAX_ITEMS_IN_LIST)
        throw new GaveUp('loops that keep asking for more items of one list');
    }
    for (const { literal, quantifier } of refuted) {
      for (const member of members.get(quantifier.range) ?? []) {
        if (member.origin.kind !== quantifier.variable.origin.kind || literals.has(-member.flag('present'))) continue;
        const make = (): Formula => or(-literal, -member.isMember, -quantifier.instantiate(member));
        lemmas.push(this.#lemma(`instance ${literal} ${member.id}`, make));
      }
    }
    return lemmas;
  }
}
