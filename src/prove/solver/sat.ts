import { gateOf, TRUE } from '../logic/formula.ts';
import type { Formula } from '../logic/types.ts';

type Clause = Formula[];

/** A clause-learning SAT solver. Its caller makes the decisions, so that only the atoms that matter get a value. */
export class Sat {
  isUnsatisfiable = false;
  readonly #values: number[] = [];
  readonly #levels: number[] = [];
  readonly #reasons: (Clause | undefined)[] = [];
  readonly #lastValues: number[] = [];
  readonly #activity: number[] = [];
  readonly #watches: (Clause[] | undefined)[] = [];
  readonly #defined = new Set<number>([TRUE]);
  readonly #trail: Formula[] = [];
  readonly #decisions: number[] = [];
  #propagated = 0;
  #bump = 1;

  constructor() {
    this.#assign(TRUE, undefined);
  }

  /** 1 if the formula is true so far, -1 if it is false, and 0 if it is open. */
  value(formula: Formula): number {
    const value = this.#values[Math.abs(formula)] ?? 0;
    return formula > 0 ? value : -value;
  }

  /** Ranks a decision that the formula holds. It ranks higher if the formula held before, or took part in conflicts. */
  priority(formula: Formula): number {
    const variable = Math.abs(formula);
    const heldBefore = (this.#lastValues[variable] ?? 0) * formula > 0;
    return (this.#activity[variable] ?? 0) / this.#bump + (heldBefore ? 100 : 0);
  }

  /** Requires one of the formulas to hold. It takes back every decision. */
  add(formulas: readonly Formula[]): void {
    this.#backtrack(0);
    for (const formula of formulas) this.#define(formula);
    this.#addClause(formulas);
    if (this.#propagate()) this.isUnsatisfiable = true;
  }

  /** Gives false if the decision led to a conflict, after which earlier decisions may have been taken back. */
  decide(formula: Formula): boolean {
    this.#decisions.push(this.#trail.length);
    this.#assign(formula, undefined);
    let conflict = this.#propagate();
    if (!conflict) return true;
    for (; conflict && this.#decisions.length > 0; conflict = this.#propagate()) this.#learn(conflict);
    if (conflict) this.isUnsatisfiable = true;
    return false;
  }

  #define(formula: Formula): void {
    const variable = Math.abs(formula);
    if (this.#defined.has(variable)) return;
    this.#defined.add(variable);
    const gate = gateOf(variable);
    if (gate.kind !== 'and') return;
    for (const part of gate.parts) {
      this.#define(part);
      this.#addClause([-variable, part]);
    }
    this.#addClause([variable, ...gate.parts.map((part) => -part)]);
  }

  #addClause(formulas: readonly Formula[]): void {
    if (formulas.some((formula) => this.value(formula) > 0)) return;
    const clause = [...new Set(formulas)].filter((formula) => this.value(formula) === 0);
    if (clause.length === 0) this.isUnsatisfiable = true;
    else if (clause.length === 1) this.#assign(clause[0] as Formula, undefined);
    else this.#attach(clause);
  }

  #attach(clause: Clause): void {
    this.#watchersOf(clause[0] as Formula).push(clause);
    this.#watchersOf(clause[1] as Formula).push(clause);
  }

  #watchersOf(formula: Formula): Clause[] {
    return (this.#watches[formula > 0 ? formula * 2 : 1 - formula * 2] ??= []);
  }

  #assign(formula: Formula, reason: Clause | undefined): void {
    const variable = Math.abs(formula);
    this.#values[variable] = Math.sign(formula);
    this.#levels[variable] = this.#decisions.length;
    this.#reasons[variable] = reason;
    this.#trail.push(formula);
  }

  /** Gives a clause that has become false, if there is one. */
  #propagate(): Clause | undefined {
    while (this.#propagated < this.#trail.length) {
      const falsified = -(this.#trail[this.#propagated++] as Formula);
      const watchers = this.#watchersOf(falsified);
      for (let at = watchers.length - 1; at >= 0; at--) {
        const clause = watchers[at] as Clause;
        if (clause[0] === falsified) [clause[0], clause[1]] = [clause[1] as Formula, falsified];
        const other = clause[0] as Formula;
        if (this.value(other) > 0) continue;
        let next = 2;
        while (next < clause.length && this.value(clause[next] as Formula) < 0) next++;
        if (next < clause.length) {
          [clause[1], clause[next]] = [clause[next] as Formula, falsified];
          this.#watchersOf(clause[1]).push(clause);
          watchers[at] = watchers.at(-1) as Clause;
          watchers.pop();
        } else if (this.value(other) < 0) return clause;
        else this.#assign(other, clause);
      }
    }
    return undefined;
  }

  /** Learns the clause of the first unique implication point, and jumps back to where it applies. */
  #learn(conflict: Clause): void {
    const levelOf = (formula: Formula): number => this.#levels[Math.abs(formula)] as number;
    const seen = new Set<number>();
    const earlier: Clause = [];
    let [open, at, clause, pivot] = [0, this.#trail.length, conflict, TRUE];
    do {
      for (const formula of clause) {
        const variable = Math.abs(formula);
        if (seen.has(variable) || levelOf(formula) === 0) continue;
        seen.add(variable);
        this.#activity[variable] = (this.#activity[variable] ?? 0) + this.#bump;
        if (levelOf(formula) === this.#decisions.length) open++;
        else earlier.push(formula);
      }
      do pivot = this.#trail[--at] as Formula;
      while (!seen.has(Math.abs(pivot)));
      clause = this.#reasons[Math.abs(pivot)] ?? [];
    } while (--open > 0);
    this.#bump = Math.min(this.#bump * 1.05, 1e100);
    earlier.sort((left, right) => levelOf(right) - levelOf(left));
    const learnt = [-pivot, ...earlier];
    this.#backtrack(earlier.length > 0 ? levelOf(earlier[0] as Formula) : 0);
    if (learnt.length > 1) this.#attach(learnt);
    this.#assign(-pivot, learnt);
  }

  #backtrack(level: number): void {
    const start = this.#decisions[level];
    if (start === undefined) return;
    for (const formula of this.#trail.splice(start)) {
      this.#lastValues[Math.abs(formula)] = Math.sign(formula);
      this.#values[Math.abs(formula)] = 0;
    }
    this.#decisions.length = level;
    this.#propagated = start;
  }
}
