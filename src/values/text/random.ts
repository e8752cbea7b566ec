import { LRUCache } from 'lru-cache';
import { EvaluationError } from '../errors.ts';
import { LimitError } from '../limit-error.ts';
import { compileRegex } from './regex.ts';

/** Gives a whole number below the one it is given. */
type Draw = (below: number) => number;
type Generator = (draw: Draw) => string;

/** How many more times than its least `*`, `+` and `{n,}` may repeat. */
const MAX_OPEN_REPEATS = 32;
const MAX_RANDOM_PATTERN_LENGTH = 1000;
const MAX_RANDOM_DRAWS = 100_000;
const MAX_CACHED_GENERATORS = 100;

// A repetition, the start of a group, quoted text, a class, an escape or one character.
const TOKEN =
  /(?:[*+?]|\{\d+(?:,\d*)?\})\??|\((?:\?(?:P?<\w+>|[a-zA-Z-]*[:)]))?|\\Q.*?(?:\\E|$)|\[\^?\]?(?:\[:\^?[a-z]+:\]|\\.|[^\]\\])*\]|\\(?:[pPx]\{[^}]*\}|[pP].|x..|[0-7]{1,3}|.)|./gsu;
const REPETITION = /^(?:([*+?])|\{(\d+)(,?)(\d*)\})/;
const MATCHES_NO_CHARACTER = /^(?:[$^]|\\[AbBz]|\(\?.*\))$/;

const generators = new LRUCache<string, Generator>({ max: MAX_CACHED_GENERATORS, memoMethod: compileGenerator });

/** A text that the regular expression matches. `random` gives numbers from 0 up to 1. */
export function randomText(pattern: string, random: () => number): string {
  let draws = 0;
  return generators.memo(pattern)((below) => {
    if (++draws > MAX_RANDOM_DRAWS)
      throw new LimitError(`random needs more than the limit of ${MAX_RANDOM_DRAWS} draws`);
    return Math.floor(random() * below);
  });
}

function compileGenerator(pattern: string): Generator {
  if (pattern === '') throw new EvaluationError('no pattern provided');
  if (pattern.length > MAX_RANDOM_PATTERN_LENGTH) {
    throw new LimitError(`a pattern for random is longer than the limit of ${MAX_RANDOM_PATTERN_LENGTH} characters`);
  }
  // Compiling checks the pattern, so the code below can assume that it is well formed.
  compileRegex(pattern);
  return alternatives((pattern.match(TOKEN) ?? []).reverse());
}

/** Takes tokens off the end of the list, as far as the close of the present group. */
function alternatives(tokens: string[]): Generator {
  let sequence: Generator[] = [];
  const choices = [sequence];
  for (let token = tokens.pop(); token !== undefined && token !== ')'; token = tokens.pop()) {
    const repetition = REPETITION.exec(token);
    if (token === '|') choices.push((sequence = []));
    else if (repetition) sequence.push(repeat(sequence.pop() ?? (() => ''), repetition));
    else if (MATCHES_NO_CHARACTER.test(token)) sequence.push(() => '');
    else if (token.startsWith('(')) sequence.push(alternatives(tokens));
    else if (token.startsWith('\\Q'))
      sequence.push(...Array.from(token.replace(/^\\Q|\\E$/g, ''), (text) => (draw: Draw) => pick([text], draw)));
    else sequence.push(character(token));
  }
  return (draw) =>
    pick(choices, draw)
      .map((generate) => generate(draw))
      .join('');
}

function repeat(generate: Generator, [, sign, from, comma, to]: RegExpExecArray): Generator {
  const least = sign ? Number(sign === '+') : Number(from);
  const open = sign ? sign !== '?' : comma && !to;
  const most = open ? least + MAX_OPEN_REPEATS : Number(sign ? 1 : to || from);
  return (draw) => {
    const length = least + draw(most - least + 1);
    return Array.from({ length }, () => generate(draw)).join('');
  };
}

/** Asks the regular expression engine what a class holds: its printable ASCII if it has any. */
function character(token: string): Generator {
  if (!/^[[\\.]/.test(token)) return (draw) => pick([token], draw);
  const regex = compileRegex(token);
  const within = (first: number, last: number): string[] =>
    regex.findAll(Array.from({ length: last - first + 1 }, (_, at) => String.fromCharCode(first + at)).join(''), 256);
  const printable = within(0x20, 0x7e);
  const members = printable.length > 0 ? printable : within(0, 0xd7ff);
  if (members.length === 0) throw new EvaluationError(`random cannot make a character of ${token}`);
  return (draw) => pick(members, draw);
}

function pick<T>(choices: readonly T[], draw: Draw): T {
  return choices[draw(choices.length)] as T;
}
