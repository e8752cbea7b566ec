import type { Value } from '../../cel/index.ts';
import { equals } from '../../cel/values/compare.ts';
import { Optional } from '../../cel/values/optional.ts';
import { EvaluationError } from '../../values/errors.ts';
import { type Json, type JsonObject, own, setOwn } from '../../values/json.ts';
import { checkDeadline, gateOf } from './formula.ts';
import type { Atom, Cases, Formula, OpaqueCall, Segment, Shape, Term, TypedTerm } from './types.ts';
import { typeOfValue } from './value.ts';

/** A loop's body is translated again for each new variable, so a segment keeps the one that it was first given. */
const members = new WeakMap<Segment, Term>();

function resultOf({ run }: OpaqueCall, args: readonly Value[]): Value | undefined {
  try {
    return run(...args);
  } catch (error) {
    if (error instanceof EvaluationError) return undefined;
    throw error;
  }
}

/** Evaluates formulas and shapes on one real request. Witnesses are built with it, and translations are tested by it. */
export class Interpretation {
  readonly #inputs: (term: Term) => Value | undefined;
  readonly #choice: boolean;
  readonly #bound = new Map<Term, Value>();
  /** The search for a witness changes one value at a time, so most calls get the same arguments again. */
  readonly #lastCalls = new Map<Term, { args: readonly unknown[]; result: Value | undefined }>();

  /** `inputs` gives the value of each root, and of each member that no quantifier binds. */
  constructor(inputs: (term: Term) => Value | undefined, choice = false) {
    this.#inputs = inputs;
    this.#choice = choice;
  }

  holds(formula: Formula): boolean {
    const gate = gateOf(formula);
    const result = gate.kind === 'and' ? gate.parts.every((part) => this.holds(part)) : this.#holdsAtom(gate);
    return result === formula > 0;
  }

  valueOfCases(cases: Cases): Value | undefined {
    const found = cases.find(({ when }) => this.holds(when));
    return found && this.valueOfShape(found.shape);
  }

  valueOfShape(shape: Shape): Value | undefined {
    switch (shape.kind) {
      case 'constant':
        return shape.value;
      case 'term':
        return this.#typed(shape);
      case 'list':
        return this.#items(shape.segments);
      case 'optional':
        return Optional.of(shape.content && this.valueOfShape(shape.content));
      case 'map': {
        const base = (shape.base && this.#typed(shape.base.as('map'))) ?? {};
        const map: JsonObject = {};
        for (const [name, field] of shape.fields) {
          const value = this.valueOfCases(field);
          if (value !== undefined) setOwn(map, name, value as Json);
        }
        for (const [name, value] of Object.entries(base)) if (!shape.fields.has(name)) setOwn(map, name, value as Json);
        return map;
      }
      default:
        return undefined;
    }
  }

  valueOf(term: Term): Value | undefined {
    if (this.#bound.has(term)) return this.#bound.get(term);
    const { origin } = term;
    if (origin.kind === 'entry') {
      const map = this.#typed(origin.parent.as('map'));
      const key = typeof origin.key === 'string' ? origin.key : this.#typed(origin.key);
      return map === undefined || key === undefined ? undefined : own(map as JsonObject, key as string);
    }
    if (origin.kind === 'item' && origin.index !== undefined) {
      return (this.#typed(origin.parent.as('list')) as Value[] | undefined)?.[origin.index];
    }
    if (origin.kind !== 'call') return this.#inputs(term);
    const args = origin.args.map((arg) => this.valueOfShape(arg));
    if (args.includes(undefined)) return undefined;
    let last = this.#lastCalls.get(term);
    if (!last?.args.every((arg, at) => Object.is(arg, args[at])))
      this.#lastCalls.set(term, (last = { args, result: resultOf(origin, args as Value[]) }));
    return last.result;
  }

  #typed({ term, type }: TypedTerm): Value | undefined {
    const value = this.valueOf(term);
    return value !== undefined && typeOfValue(value) === type ? value : undefined;
  }

  #holdsAtom(atom: Atom): boolean {
    switch (atom.kind) {
      case 'flag': {
        const value = this.valueOf(atom.term);
        if (value === undefined || atom.name === 'present') return value !== undefined;
        return atom.name === 'true' ? value === true : typeOfValue(value) === atom.name;
      }
      case 'test': {
        const value = this.#typed(atom.subject);
        return value !== undefined && atom.test.holds(value as never);
      }
      case 'same': {
        const [left, right] = [this.#typed(atom.left), this.#typed(atom.right)];
        return left !== undefined && right !== undefined && equals(left, right);
      }
      case 'some':
        return this.#forEach(atom.variable, () => this.holds(atom.body)).filter(Boolean).length >= atom.count;
      case 'choice':
        return this.#choice;
    }
  }

  #items(segments: readonly Segment[]): Value[] {
    return segments.flatMap((segment) => {
      if (!this.holds(segment.when)) return [];
      if ('value' in segment) return [this.valueOfCases(segment.value) ?? null];
      const member = members.get(segment) ?? segment.over.term.anyMember(segment.over.type as 'list' | 'map');
      members.set(segment, member);
      return this.#forEach(member, () => this.#items(segment.each(member))).flat();
    });
  }

  /** Binds the variable to each item of its list, or its key to each key of its map. */
  #forEach<T>(variable: Term, work: () => T): T[] {
    const { origin } = variable;
    const isEntry = origin.kind === 'entry';
    const range = this.#typed((variable.parent as Term).as(isEntry ? 'map' : 'list')) ?? [];
    const name = isEntry ? (origin.key as TypedTerm).term : variable;
    const outer = this.#bound.get(name);
    const results = (isEntry ? Object.keys(range).sort() : (range as Value[])).map((value) => {
      checkDeadline();
      this.#bound.set(name, value);
      return work();
    });
    if (outer === undefined) this.#bound.delete(name);
    else this.#bound.set(name, outer);
    return results;
  }
}
