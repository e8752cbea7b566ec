// Decides whether some text is in several regular languages and outside several others, and finds the shortest one.
import { LRUCache } from 'lru-cache';
import { RE2JS } from 're2js';
import { checkDeadline } from '../logic/formula.ts';
import type { Language } from '../logic/types.ts';

/** A nondeterministic automaton. A step sees the characters on both sides, since `\b` and `$` depend on them. */
interface Machine {
  readonly start: readonly number[];
  /** The code points at which its behaviour may change. */
  readonly edges: readonly number[];
  /** `character` is END after the last one. MATCHED among the results means that it accepts whatever follows. */
  step(states: readonly number[], previous: number, character: number): number[];
}

const END = -1;
const MATCHED = -1;
const NEWLINE = 10;
const MAX_CODE_POINT = 0x10ffff;
const MAX_STATES = 20_000;

interface Instruction {
  readonly op: number;
  readonly out: number;
  readonly arg: number;
  readonly runes: ArrayLike<number>;
  matchRune(character: number): boolean;
}

// These are the operation codes of a compiled RE2 program.
const OP = {
  alt: 1,
  altMatch: 2,
  capture: 3,
  empty: 4,
  fail: 5,
  match: 6,
  nop: 7,
  rune: 8,
  rune1: 9,
  any: 10,
  anyButNewline: 11,
};

function isWord(character: number): boolean {
  return character >= 0 && character < 128 && /\w/.test(String.fromCharCode(character));
}

/**
 * Gives the assertions that hold between two characters, as RE2's bits: line start and end, text start and end,
 * boundary.
 */
function assertionsBetween(previous: number, next: number): number {
  const start = previous === END ? 1 | 4 : previous === NEWLINE ? 1 : 0;
  const end = next === END ? 2 | 8 : next === NEWLINE ? 2 : 0;
  return start | end | (isWord(previous) === isWord(next) ? 32 : 16);
}

/** Runs the very program that the engine compiles, so the two cannot disagree on syntax. */
function regexMachine(regex: string): Machine | undefined {
  const { inst, start } = (RE2JS.compile(regex).re2() as unknown as { prog: { inst: Instruction[]; start: number } })
    .prog;
  const edges: number[] = [];
  for (const { op, arg, runes } of inst) {
    if (op > OP.anyButNewline) return undefined;
    if (op !== OP.rune && op !== OP.rune1) continue;
    const [first = 0, ...rest] = Array.from(runes);
    if (rest.length > 0) edges.push(...[first, ...rest].map((edge, at) => edge + (at % 2)));
    else if ((arg & 1) === 0) edges.push(first, first + 1);
    else if (first > 127) return undefined;
    // An ASCII letter folds to its other case, and K and S fold to the Kelvin sign and the long s too.
    else edges.push(...[first, first ^ 32, 0x212a, 0x17f].flatMap((edge) => [edge, edge + 1]));
  }
  const isAnchored =
    /^(?:\(\?s\))?\^/.test(regex) && inst[start]?.op === OP.empty && ((inst[start]?.arg ?? 0) & 4) !== 0;
  const step: Machine['step'] = (states, previous, character) => {
    const assertions = assertionsBetween(previous, character);
    const reached = new Set(states);
    const next = new Set(isAnchored ? [] : [start]);
    for (const state of reached) {
      const instruction = inst[state] as Instruction;
      const { op, out, arg } = instruction;
      if (op === OP.match) return [MATCHED];
      if (op === OP.alt || op === OP.altMatch) reached.add(out).add(arg);
      else if (op === OP.capture || op === OP.nop || (op === OP.empty && (arg & ~assertions) === 0)) reached.add(out);
      else if (op >= OP.rune && character !== END && consumes(instruction, character)) next.add(out);
    }
    return [...next];
  };
  return { start: [start], edges, step };
}

function consumes(instruction: Instruction, character: number): boolean {
  if (instruction.op === OP.rune) return instruction.matchRune(character);
  if (instruction.op === OP.rune1) return instruction.runes[0] === character;
  return instruction.op === OP.any || character !== NEWLINE;
}

/** Reads a wildcard pattern. A state is how much of the text the pattern has matched so far. */
function patternMachine(text: string): Machine {
  const characters = Array.from(text, (character) => character.codePointAt(0) as number);
  const [star, mark] = [42, 63];
  const step: Machine['step'] = (states, _, character) => {
    if (character === END) return states.includes(characters.length) ? [MATCHED] : [];
    if (character === star) return [...characters.keys(), characters.length].filter((at) => at >= Math.min(...states));
    return states
      .filter((at) => at < characters.length && (character === mark || character === characters[at]))
      .map((at) => at + 1);
  };
  return { start: [0], edges: [...characters, star, mark].flatMap((edge) => [edge, edge + 1]), step };
}

/** A state of the deterministic automaton, which is built as far as it is explored. */
class State {
  readonly id: number;
  /** This is true or false once no further character can change the answer. */
  readonly verdict: boolean | undefined;
  readonly #automaton: Automaton;
  readonly #states: readonly number[];
  readonly #previous: number;
  readonly #next = new Map<number, State>();

  constructor(automaton: Automaton, id: number, states: readonly number[], previous: number) {
    this.id = id;
    this.verdict = states.length === 0 ? false : states[0] === MATCHED || undefined;
    this.#automaton = automaton;
    this.#states = states;
    this.#previous = previous;
  }

  get accepts(): boolean {
    return this.after(END).verdict === true;
  }

  after(character: number): State {
    if (this.verdict !== undefined) return this;
    let next = this.#next.get(character);
    if (!next) {
      next = this.#automaton.state(this.#automaton.machine.step(this.#states, this.#previous, character), character);
      this.#next.set(character, next);
    }
    return next;
  }
}

class Automaton {
  readonly machine: Machine;
  readonly #states = new Map<string, State>();

  constructor(machine: Machine) {
    this.machine = machine;
  }

  state(states: readonly number[], previous: number): State {
    const sorted = states.toSorted((left, right) => left - right);
    const isSettled = sorted.length === 0 || sorted[0] === MATCHED;
    const key = `${isSettled || assertionsBetween(previous, END)} ${sorted.join()}`;
    let state = this.#states.get(key);
    if (!state) this.#states.set(key, (state = new State(this, this.#states.size, sorted, previous)));
    return state;
  }
}

const automata = new LRUCache<string, { automaton: Automaton | undefined }>({ max: 5000 });

function automatonOf(language: Language): Automaton | undefined {
  const key = JSON.stringify(language);
  let entry = automata.get(key);
  if (!entry) {
    const machine = 'regex' in language ? regexMachine(language.regex) : patternMachine(language.patternsFor);
    automata.set(key, (entry = { automaton: machine && new Automaton(machine) }));
  }
  return entry.automaton;
}

const READABLE = Array.from('abcdefghijklmnopqrstuvwxyz1234567890-./:_ABCDEFGHIJKLMNOPQRSTUVWXYZ', (each) =>
  each.charCodeAt(0),
);
/** Assertions tell line ends and word characters from the rest. Surrogates are no characters. */
const COMMON_EDGES = [0, NEWLINE, NEWLINE + 1, 33, 48, 58, 65, 91, 95, 96, 97, 123, 127, 161, 0xd800, 0xe000];

/** Gives one character for each range within which no automaton sees a difference, the most readable first. */
function alphabetOf(machines: readonly Machine[]): number[] {
  const edges = [...new Set([...COMMON_EDGES, ...machines.flatMap((machine) => machine.edges)])]
    .filter((edge) => edge <= MAX_CODE_POINT)
    .sort((left, right) => left - right);
  const rank = (character: number): number =>
    READABLE.indexOf(character) + 1 || (character > 32 && character < 127 ? 100 : 200);
  return edges
    .map((low, at) => READABLE.find((each) => each >= low && each < (edges[at + 1] ?? Infinity)) ?? low)
    .filter((character) => character < 0xd800 || character >= 0xe000)
    .sort((left, right) => rank(left) - rank(right));
}

export interface LanguageConstraint {
  readonly language: Language;
  readonly isIn: boolean;
}

/** Gives null if there is no such text, and undefined if the search grew too large to tell. */
export function findText(memberships: readonly LanguageConstraint[]): string | null | undefined {
  // To leave out a language that has no automaton only widens the search.
  const parts = memberships.flatMap(({ language, isIn }) => {
    const automaton = automatonOf(language);
    return automaton ? [{ automaton, isIn }] : [];
  });
  const alphabet = alphabetOf(parts.map(({ automaton }) => automaton.machine));
  const queue = [{ text: '', states: parts.map(({ automaton }) => automaton.state(automaton.machine.start, END)) }];
  const seen = new Set<string>();
  for (const { text, states } of queue) {
    if (states.every((state, at) => state.accepts === parts[at]?.isIn)) return text;
    checkDeadline();
    if (queue.length > MAX_STATES) return undefined;
    for (const character of alphabet) {
      const next: State[] = [];
      let key = '';
      for (const [at, state] of states.entries()) {
        const after = state.after(character);
        if (after.verdict === !parts[at]?.isIn) break;
        next.push(after);
        key += `${after.id},`;
      }
      if (next.length < states.length || seen.has(key)) continue;
      seen.add(key);
      queue.push({ text: text + String.fromCodePoint(character), states: next });
    }
  }
  return null;
}
