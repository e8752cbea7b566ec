import { LRUCache } from 'lru-cache';
import { type Matcher, RE2JS, RE2JSException } from 're2js';
import { EvaluationError } from '../errors.ts';
import { LimitError } from '../limit-error.ts';
import { meter } from '../meter.ts';
import { part } from '../parts.ts';
import { estimateRegex } from './regex-cost.ts';

const MAX_REGEX_LENGTH = 16_384;
// Matching takes time in proportion to the text times the program, and `(a{1000}b{1000}...)` is a large program.
const MAX_REGEX_INSTRUCTIONS = 20_000;
/** The characters of a text times the instructions of the program. A search of this size can take seconds. */
const MAX_SEARCH_STEPS = 500_000_000;
const MAX_CACHED_REGEXES = 500;
const MAX_CACHED_INSTRUCTIONS = 200_000;
const MAX_REPLACED_LENGTH = 16 * 1024 * 1024;

/** A regular expression with Go's syntax and meaning, which a search takes linear time to run. */
export class Regex {
  readonly #program: RE2JS;
  #template: { text: string; pieces: (string | number)[] } | undefined;

  constructor(program: RE2JS) {
    this.#program = program;
  }

  /** Whether it matches anywhere in the text. */
  test(text: string): boolean {
    this.#pay(text);
    return this.#program.test(text);
  }

  find(text: string): string | undefined {
    return this.findAll(text, 1)[0];
  }

  /** A negative limit means no limit. */
  findAll(text: string, limit = -1): string[] {
    const found: string[] = [];
    for (const match of this.#matches(text, limit)) found.push(match.group() ?? '');
    return found;
  }

  /** Each match as its whole text and then its groups, with undefined for a group that took no part. */
  findAllGroups(text: string, limit = -1): (string | undefined)[][] {
    const length = this.groupCount + 1;
    return Array.from(this.#matches(text, limit), (match) =>
      Array.from({ length }, (_, group) => match.group(group) ?? undefined),
    );
  }

  get instructions(): number {
    return this.#program.programSize();
  }

  get groupCount(): number {
    return this.#program.groupCount();
  }

  /** In the template, `$1`, `${1}` and `${name}` are groups and `$$` is a dollar. An unknown group is empty. */
  replaceAll(text: string, template: string): string {
    if (!template.includes('$')) return this.replaceAllLiteral(text, template);
    const pieces = this.#piecesOf(template);
    return this.replaceEach(text, (group) => {
      let replacement = '';
      for (const piece of pieces) {
        replacement += typeof piece === 'string' ? piece : group(piece);
        checkReplacedLength(replacement.length);
      }
      return replacement;
    });
  }

  replaceAllLiteral(text: string, replacement: string): string {
    return this.replaceEach(text, () => replacement);
  }

  /** Replaces up to `limit` matches by what `replace` makes of their groups. */
  replaceEach(text: string, replace: (group: (index: number) => string) => string, limit = -1): string {
    let result = '';
    let copied = 0;
    for (const match of this.#matches(text, limit)) {
      result += text.slice(copied, match.start());
      copied = match.end();
      result += replace((index) => (index >= 0 && index <= this.groupCount ? (match.group(index) ?? '') : ''));
      checkReplacedLength(result.length);
    }
    return result + text.slice(copied);
  }

  /** A parsed template is text and group numbers. A pattern nearly always has one template, so the last is cached. */
  #piecesOf(template: string): readonly (string | number)[] {
    if (this.#template?.text !== template) {
      const pieces = template
        .split(/\$(\$|[\p{L}\p{Nd}_]+|\{[\p{L}\p{Nd}_]+\})/u)
        .map((part, at) => (at % 2 === 0 ? part : part === '$' ? '$' : this.#groupNumber(part.replace(/[{}]/g, ''))));
      this.#template = { text: template, pieces };
    }
    return this.#template.pieces;
  }

  #groupNumber(name: string): number {
    if (/^(?:0|[1-9]\d*)$/.test(name)) return Number(name);
    const names = this.#program.namedGroups();
    return Object.hasOwn(names, name) ? (names[name] ?? -1) : -1;
  }

  #pay(text: string): void {
    const steps = text.length * this.instructions;
    if (steps > MAX_SEARCH_STEPS) {
      throw new LimitError(`a search by regular expression takes more than the limit of ${MAX_SEARCH_STEPS} steps`);
    }
    meter(steps);
  }

  *#matches(text: string, limit: number): Generator<Matcher> {
    this.#pay(text);
    const matcher = this.#program.matcher(text);
    let previousEnd = -1;
    for (let count = 0; count !== limit && matcher.find();) {
      // Go passes over an empty match that touches the one before it.
      if (matcher.end() === previousEnd) continue;
      previousEnd = matcher.end();
      count++;
      // Each search may read to the end of the text.
      meter(Math.min(text.length, 1000));
      yield matcher;
    }
  }
}

const cache = new LRUCache<string, Regex>({
  max: MAX_CACHED_REGEXES,
  maxSize: MAX_CACHED_INSTRUCTIONS,
  sizeCalculation: (regex) => regex.instructions,
});

/** Throws an EvaluationError, in Go's words, for a bad pattern. */
export function compileRegex(pattern: string): Regex {
  let regex = cache.get(pattern);
  if (!regex)
    cache.set(
      pattern,
      (regex = new Regex(part(cache, pattern, 'a regular expression', () => compileProgram(pattern)))),
    );
  return regex;
}

function compileProgram(pattern: string): RE2JS {
  if (pattern.length > MAX_REGEX_LENGTH) {
    throw new LimitError(`a regular expression is longer than the limit of ${MAX_REGEX_LENGTH} characters`);
  }
  const { instructions, units } = estimateRegex(pattern);
  // The estimate is rough, so only a pattern that is far past the limit is refused unseen.
  const isHopeless = instructions > 10 * MAX_REGEX_INSTRUCTIONS;
  if (!isHopeless) meter(units);
  try {
    const program = isHopeless ? undefined : RE2JS.compile(pattern);
    if (program && program.programSize() <= MAX_REGEX_INSTRUCTIONS) return program;
  } catch (error) {
    throw error instanceof RE2JSException ? new EvaluationError(error.message) : error;
  }
  throw new LimitError(`a regular expression is larger than the limit of ${MAX_REGEX_INSTRUCTIONS} instructions`);
}

function checkReplacedLength(length: number): void {
  if (length > MAX_REPLACED_LENGTH) {
    throw new LimitError(`a replacement is longer than the limit of ${MAX_REPLACED_LENGTH} characters`);
  }
}
