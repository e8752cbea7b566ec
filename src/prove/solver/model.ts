// Turns an assignment into real values.
import type { Value } from '../../cel/index.ts';
import { type Json, type JsonObject, setOwn } from '../../values/json.ts';
import { Interpretation } from '../logic/concrete.ts';
import { gateOf, TRUE } from '../logic/formula.ts';
import { naming, NOWHERE } from '../logic/place.ts';
import type { OpaqueCall, Formula, Place, Term, TermType, TypedTerm } from '../logic/types.ts';
import type { Assignment, EqualityClass } from './assignment.ts';
import { meets, valuesFor } from './scalars.ts';

/** Says what to write where the assignment leaves a choice. */
export interface ValuePreferences {
  /** Good values for a text or a number, the best first. */
  preferred(term: Term): readonly Value[];
  /** The fields that a map gets, unless the assignment rules them out. */
  usualFields(term: Term): readonly string[];
}

const MAX_REPAIR_VALUES = 80;

export class Model {
  readonly interpretation = new Interpretation((term) =>
    term.root.origin.kind === 'call' ? undefined : this.#build(term),
  );
  /** The literals that the values fail to satisfy, with the construct that is to blame. */
  readonly flaws: {
    readonly literals: Formula[];
    readonly place: Place;
    readonly isFatal?: boolean;
    readonly guesses?: Formula[];
  }[] = [];
  readonly #assignment: Assignment;
  readonly #preferences: ValuePreferences;
  readonly #values = new Map<EqualityClass, Value>();
  readonly #built = new Map<Term, Value | undefined>();

  constructor(assignment: Assignment, preferences: ValuePreferences) {
    this.#assignment = assignment;
    this.#preferences = preferences;
    // A text with a fixed value goes first, so that the others can avoid it.
    const isFixed = ({ constraints }: EqualityClass): number =>
      Number(constraints.some(({ test, literal }) => literal > 0 && test.values));
    for (const group of assignment.groups.sort((left, right) => isFixed(right) - isFixed(left))) this.#choose(group);
    this.#repairCalls();
  }

  #choose(group: EqualityClass): Value {
    const chosen = this.#values.get(group);
    if (chosen !== undefined) return chosen;
    const { term, type } = group.members[0] as TypedTerm;
    const taken = this.#takenFor(group);
    let [value, fallback]: (Value | undefined)[] = [];
    for (const candidate of valuesFor(type, group.constraints, this.#preferences.preferred(term))) {
      fallback ??= candidate;
      if (taken.includes(candidate)) continue;
      value = candidate;
      break;
    }
    if (fallback === undefined && term.root.origin.kind !== 'call') {
      const place =
        group.constraints.find(({ test }) => test.place)?.test.place ??
        naming(NOWHERE, `the tests on ${term.name ?? 'a value'}`);
      this.flaws.push({
        literals: [...group.constraints.map(({ literal }) => literal), ...group.links],
        place,
        isFatal: true,
      });
    }
    value ??= fallback ?? (type === 'string' ? '' : 0);
    this.#values.set(group, value);
    return value;
  }

  /** The values that a group must not have. The items of one list get different names too. */
  #takenFor(group: EqualityClass): (Value | undefined)[] {
    const assignment = this.#assignment;
    const others = assignment.differences.flatMap(({ left, right }) => {
      const sides = [assignment.groupOf(left), assignment.groupOf(right)];
      return sides.includes(group) ? sides : [];
    });
    const listOf = ({ members: [first] }: EqualityClass): Term | undefined =>
      first?.term.name === 'name' && first.term.parent?.origin.kind === 'item'
        ? first.term.parent.parent?.parent
        : undefined;
    const list = listOf(group);
    if (list) others.push(...[...this.#values.keys()].filter((other) => listOf(other) === list));
    return others.map((other) => this.#values.get(other));
  }

  #has(term: Term, flag: string): boolean | undefined {
    const { literals } = this.#assignment;
    return literals.has(term.flag(flag)) ? true : literals.has(-term.flag(flag)) ? false : undefined;
  }

  #typeOf(term: Term): TermType {
    const open = term.types.filter((type) => this.#has(term, type) !== false);
    return open.find((type) => this.#has(term, type)) ?? open[0] ?? 'null';
  }

  #build(term: Term): Value | undefined {
    const isInput = term.origin.kind === 'root' && term.present !== TRUE;
    if (!this.#built.has(term))
      this.#built.set(term, isInput && this.#has(term, 'present') === false ? undefined : this.#make(term));
    return this.#built.get(term);
  }

  #make(term: Term): Value {
    const type = this.#typeOf(term);
    if (type === 'map') return this.#makeMap(term);
    if (type === 'list') return this.#makeList(term);
    if (type === 'boolean') return this.#has(term, 'true') ?? false;
    return type === 'null' ? null : this.#choose(this.#assignment.groupOf(term.as(type)));
  }

  #makeMap(term: Term): JsonObject {
    const map: JsonObject = {};
    const usual = this.#preferences.usualFields(term).map((name) => term.entry(name));
    for (const entry of new Set([...usual, ...term.children.values()])) {
      if (entry.origin.kind !== 'entry' || !(this.#has(entry, 'present') ?? usual.includes(entry))) continue;
      const { key } = entry.origin;
      const name = typeof key === 'string' ? key : this.interpretation.valueOf(key.term);
      if (typeof name !== 'string') continue;
      const copies = this.#assignment.witnesses.get(entry)?.count ?? 1;
      for (let copy = 1; copy <= copies; copy++)
        setOwn(map, copy === 1 ? name : `${name}${copy}`, this.#build(entry) as Json);
    }
    return map;
  }

  #makeList(term: Term): Value[] {
    const witnesses = [...this.#assignment.witnesses].filter(
      ([{ origin }]) => origin.kind === 'item' && origin.parent === term,
    );
    const filler = witnesses.find(([, { body }]) => body === TRUE);
    const length = filler?.[1].count ?? 0;
    const items: Value[] = [];
    for (let index = 0; index < length; index++) {
      if (
        ![...term.children].some(
          ([key, item]) => typeof key === 'number' && key >= index && this.#assignment.terms.has(item),
        )
      )
        break;
      items.push(this.#build(term.children.get(index) ?? (filler?.[0] as Term)) as Value);
    }
    for (const [item, { body, count }] of witnesses) {
      if (body !== TRUE) items.push(...Array<Value>(count).fill(this.#build(item) as Value));
    }
    while (filler && items.length < length) items.push(this.#build(filler[0]) as Value);
    return items;
  }

  /** The solver has only guessed the results of unknown functions. This tries arguments that really give them. */
  #repairCalls(): void {
    const guesses = [...this.#assignment.literals].flatMap((literal) => {
      const calls = termsOf(literal).flatMap(({ root }) => (root.origin.kind === 'call' ? [root.origin] : []));
      const isAboutWitness = termsOf(literal).some((term) => term.root.origin.kind === 'call' && isWitness(term));
      return calls.length > 0 && !isAboutWitness ? [{ literal, calls }] : [];
    });
    const wrong = (): typeof guesses => guesses.filter(({ literal }) => !this.interpretation.holds(literal));
    for (const guess of wrong()) {
      let count = wrong().length;
      const args = [...guess.calls.flatMap(argumentsOf), ...sidesOf(guess.literal)];
      for (const input of args.filter((arg) => arg.term.root.origin.kind !== 'call')) {
        const group = this.#assignment.groupOf(input);
        let best = this.#choose(group);
        for (const value of this.#repairValues(group, guess.calls, args)) {
          if (count === 0 || (this.interpretation.holds(guess.literal) && this.#values.get(group) === best)) break;
          this.#set(group, value);
          const now = wrong().length;
          if (now < count) [best, count] = [value, now];
        }
        this.#set(group, best);
      }
    }
    const left = wrong();
    if (left.length === 0) return;
    const calls = left.flatMap((guess) => guess.calls);
    const inputs = calls.flatMap(argumentsOf).flatMap((arg) => this.#assignment.groupOf(arg).constraints);
    const related = guesses.filter((guess) => guess.calls.some((call) => calls.includes(call)));
    this.flaws.push({
      literals: [...related, ...inputs].map(({ literal }) => literal),
      place: (calls[0] as OpaqueCall).place,
      guesses: left.map(({ literal }) => literal),
    });
  }

  #set(group: EqualityClass, value: Value): void {
    this.#values.set(group, value);
    this.#built.clear();
  }

  /** Values made from what is wanted of the results, from the other arguments and from the literals in the calls. */
  #repairValues(group: EqualityClass, calls: readonly OpaqueCall[], args: readonly TypedTerm[]): Value[] {
    const { type, term } = group.members[0] as TypedTerm;
    const wanted = this.#assignment.groups
      .filter(({ members }) => members.some((member) => calls.includes(member.term.root.origin as OpaqueCall)))
      .flatMap(({ constraints }) => constraints.flatMap(({ test }) => test.samples));
    const seeds = [...wanted, ...args.map((arg) => this.interpretation.valueOf(arg.term))].filter(
      (seed) => typeof seed !== 'object' && seed !== undefined,
    );
    const literals = calls.flatMap(literalsOf);
    const variants =
      type === 'string'
        ? [...seeds, ...literals]
            .map(String)
            .flatMap((seed) => [
              seed,
              seed.toLowerCase(),
              `${seed}-a`,
              ...literals.flatMap((literal) => [`${seed}${literal}a`, `a${literal}${seed}`, seed.replace(literal, '')]),
            ])
        : seeds.map(Number).flatMap((seed) => [seed, seed + 1, seed - 1]);
    const taken = this.#takenFor(group).filter((value) => value !== this.#values.get(group));
    const candidates = [
      ...variants,
      ...this.#preferences.preferred(term),
      ...(type === 'string' ? AWKWARD_TEXTS : [0, 1, 100]),
    ];
    return [...new Set<Value>(candidates)]
      .filter(
        (value) =>
          !taken.includes(value) &&
          (type !== 'integer' || Number.isInteger(value)) &&
          typeof value === (type === 'string' ? 'string' : 'number') &&
          meets(group.constraints, value),
      )
      .slice(0, MAX_REPAIR_VALUES);
  }
}

const AWKWARD_TEXTS = [
  '*',
  '',
  '0',
  '1',
  '01',
  '1-2',
  '1Gi',
  '1024Mi',
  '60s',
  '1m',
  '100000h',
  '[]',
  '["example"]',
  '{}',
  'A',
  '\\',
];

function sidesOf(literal: Formula): TypedTerm[] {
  const atom = gateOf(literal);
  return atom.kind === 'same' ? [atom.left, atom.right] : [];
}

function termsOf(literal: Formula): Term[] {
  const atom = gateOf(literal);
  if (atom.kind === 'flag') return [atom.term];
  if (atom.kind === 'test') return [atom.subject.term];
  return atom.kind === 'some' ? [atom.range] : sidesOf(literal).map(({ term }) => term);
}

function isWitness({ origin, parent }: Term): boolean {
  if (origin.kind === 'key' || (origin.kind === 'item' && origin.index === undefined)) return true;
  if (origin.kind === 'entry' && typeof origin.key !== 'string' && isWitness(origin.key.term)) return true;
  return parent !== undefined && isWitness(parent);
}

/** Gives the texts and numbers that a call depends on, through other calls too. */
function argumentsOf({ args }: OpaqueCall): TypedTerm[] {
  return args.flatMap((arg) => {
    if (arg.kind !== 'term') return [];
    const { origin } = arg.term.root;
    const own = ['string', 'integer', 'fraction'].includes(arg.type) ? [arg] : [];
    return origin.kind === 'call' ? [...own, ...argumentsOf(origin)] : own;
  });
}

function literalsOf({ args }: OpaqueCall): string[] {
  return args.flatMap((arg) => {
    if (arg.kind === 'constant') return typeof arg.value === 'string' ? [arg.value] : [];
    const origin = arg.kind === 'term' ? arg.term.root.origin : undefined;
    return origin?.kind === 'call' ? literalsOf(origin) : [];
  });
}
