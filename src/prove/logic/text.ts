// Facts about texts. Each function takes a shape that is a text, known or not.
import type { Value } from '../../cel/index.ts';
import { compileRegex } from '../../values/text/regex.ts';
import { compileWildcard, hasWildcard, matchWildcard } from '../../values/text/wildcard.ts';
import { predicate, totalCall } from './calls.ts';
import { and, any, areSame, FALSE, or, satisfies, TRUE, truth } from './formula.ts';
import { equalNumbers } from './numbers.ts';
import { naming, NOWHERE } from './place.ts';
import type { Formula, Place, Shape, Test, TypedTerm } from './types.ts';
import { constant, literalOf } from './value.ts';

export function escapeRegex(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
}

export function testText(text: Shape, test: Test): Formula {
  if (text.kind === 'constant') return truth(test.holds(text.value as never));
  const subject = text as TypedTerm;
  const number = subject.term.hints.textOf;
  if (!number) return satisfies(subject, test);
  const samples = test.samples.map(Number).filter(Number.isFinite);
  const holds = (value: number): boolean => test.holds(String(value) as never);
  return satisfies(number, {
    key: `as text ${test.key}`,
    holds,
    samples,
    written: test.language,
    place: test.place ?? naming(NOWHERE, 'a number read as text'),
  });
}

export function oneOf(values: readonly string[]): Test {
  return {
    key: `in ${JSON.stringify(values)}`,
    holds: (text: string) => values.includes(text),
    samples: values,
    values,
    language: { regex: `^(?:${values.map(escapeRegex).join('|')})$` },
  };
}

export function equalTexts(left: Shape, right: Shape): Formula {
  if (left.kind === 'constant')
    return right.kind === 'constant' ? truth(left.value === right.value) : equalTexts(right, left);
  if (left === right) return TRUE;
  const { hints } = (left as TypedTerm).term;
  const literal = literalOf(right);
  if (literal === undefined) {
    const other = (right as TypedTerm).term.hints.textOf;
    return hints.textOf && other ? equalNumbers(hints.textOf, other) : areSame(left as TypedTerm, right as TypedTerm);
  }
  if (hints.textOf && Math.abs(Number(literal)) < Number.MAX_SAFE_INTEGER) {
    return String(Number(literal)) === literal ? equalNumbers(hints.textOf, constant(Number(literal))) : FALSE;
  }
  if (hints.textOf && Number.isNaN(Number(literal))) return FALSE;
  return hints.equals?.(literal) ?? testText(left, oneOf([literal]));
}

export function isOneOf(text: Shape, values: readonly string[]): Formula {
  return any(values.map((value) => equalTexts(text, constant(value))));
}

export function regexTest(regex: string, samples: readonly string[] = []): Test {
  return {
    key: `regex ${regex}`,
    holds: (text: string) => compileRegex(regex).test(text),
    samples,
    language: { regex },
  };
}

export function matchesRegex(text: Shape, regex: string, samples: readonly string[] = []): Formula {
  return testText(text, regexTest(regex, samples));
}

/** Whether the text is these parts, with anything between them. Wildcards, prefixes and suffixes all become this. */
function hasParts(text: Shape, parts: readonly string[], holds: (text: string) => boolean): Formula {
  if (parts.every((part) => part === '')) return TRUE;
  if (isNumberText(text) && /[^\d.e+-]/.test(parts.join(''))) return FALSE;
  const regex = `(?s)^${parts.map(escapeRegex).join('.*')}$`;
  const samples = [parts.join('example'), parts.join(''), parts.join('1')];
  return testText(text, { key: `regex ${regex}`, holds, samples, language: { regex } });
}

function isNumberText(text: Shape): boolean {
  return text.kind === 'term' && text.term.hints.textOf !== undefined;
}

const AFFIXES = {
  startsWith: (part: string) => [part, ''],
  endsWith: (part: string) => ['', part],
  includes: (part: string) => ['', part, ''],
};

export function hasAffix(method: keyof typeof AFFIXES, text: Shape, part: Shape, place: Place): Formula {
  const literal = literalOf(part);
  const pieces = partsOf(text);
  // One character cannot lie across two of the texts that were joined.
  if (method === 'includes' && literal?.length === 1 && pieces.length > 1)
    return any(pieces.map((piece) => hasAffix(method, piece, part, place)));
  if (literal !== undefined) return hasParts(text, AFFIXES[method](literal), (whole) => whole[method](literal));
  const run = (whole: string, piece: string): boolean => whole[method](piece);
  return or(
    equalTexts(text, part),
    predicate(method, run, naming(place, `${method} between two values of the request`), [text, part]),
  );
}

export function containsWildcard(text: Shape): Formula {
  return or(...['*', '?'].map((mark) => hasAffix('includes', text, constant(mark), NOWHERE)));
}

function matchesGlob(text: Shape, glob: string): Formula {
  if (!hasWildcard(glob)) return equalTexts(text, constant(glob));
  if (glob === '?*' || glob === '*?') return -equalTexts(text, constant(''));
  if (!glob.includes('?')) return hasParts(text, glob.split('*'), compileWildcard(glob));
  const regex = `(?s)^${escapeRegex(glob).replace(/\\(.)/gs, (whole, mark) => (mark === '*' ? '.*' : mark === '?' ? '.' : whole))}$`;
  const samples = ['example', '', '1'].map((filler) => glob.replaceAll('*', filler).replaceAll('?', filler[0] ?? 'a'));
  return testText(text, { key: `regex ${regex}`, holds: compileWildcard(glob), samples, language: { regex } });
}

/** The classic language also reads `*` and `?` as wildcards when they stand in a resource's own data. */
export function matchesWildcard(pattern: Shape, text: Shape, place: Place): Formula {
  const glob = literalOf(pattern);
  if (glob !== undefined) return matchesGlob(text, glob);
  const isWild = containsWildcard(pattern);
  if (isWild === FALSE) return equalTexts(pattern, text);
  const literal = literalOf(text);
  const matches =
    literal === undefined
      ? predicate('wildcard', matchWildcard, naming(place, "a wildcard in the request's own data"), [pattern, text])
      : testText(pattern, {
          key: `pattern for ${literal}`,
          holds: (value: string) => matchWildcard(value, literal),
          samples: ['*', `${literal}*`],
          language: { patternsFor: literal },
        });
  return or(equalTexts(pattern, text), and(isWild, matches));
}

export function matchesAnyGlob(text: Shape, globs: readonly string[]): Formula {
  return any(globs.map((glob) => matchesGlob(text, glob)));
}

export function concatenate(texts: readonly Shape[], place: Place): Shape {
  const parts: Shape[] = [];
  for (const text of texts.flatMap(partsOf)) {
    const [before, literal] = [literalOf(parts.at(-1)), literalOf(text)];
    if (before !== undefined && literal !== undefined) parts[parts.length - 1] = constant(before + literal);
    else if (literal !== '') parts.push(text);
  }
  if (parts.length < 2) return parts[0] ?? constant('');
  const [head, tail] = [literalOf(parts[0]) ?? '', literalOf(parts.at(-1)) ?? ''];
  const unknown = parts.filter(({ kind }) => kind !== 'constant');
  const equals = (text: string): Formula | undefined => {
    if (!text.startsWith(head) || !text.slice(head.length).endsWith(tail)) return FALSE;
    const middle = constant(text.slice(head.length, text.length - tail.length));
    if (unknown.length === 1) return equalTexts(unknown[0] as Shape, middle);
    // Two unknowns with a mark between them, as in an API version, can be told apart if the text has that mark once.
    const [first, mark, second] = parts;
    const halves =
      parts.length === 3 && unknown.length === 2 && literalOf(mark)?.length === 1
        ? text.split(literalOf(mark) ?? '')
        : undefined;
    if (!halves || halves.length > 2) return undefined;
    return halves.length < 2
      ? FALSE
      : and(
          equalTexts(first as Shape, constant(halves[0] ?? '')),
          equalTexts(second as Shape, constant(halves[1] ?? '')),
        );
  };
  return totalCall(
    'string',
    { name: 'concat', run: join, place: naming(place, 'text joined from several values'), hints: { equals } },
    parts,
  );
}

function join(...parts: Value[]): string {
  return parts.join('');
}

/** Gives the texts that a text was joined from. */
export function partsOf(text: Shape): readonly Shape[] {
  const origin = text.kind === 'term' ? text.term.origin : undefined;
  return origin?.kind === 'call' && origin.run === join ? origin.args : [text];
}

/** Both languages write every finite number as a text of this form. */
export const NUMBER_SYNTAX = '^-?\\d+(?:\\.\\d+)?(?:e[+-]\\d+)?$';

/** Writes out a whole number or a fraction. */
export function numberText(number: Shape, place: Place): Shape {
  const hints = number.kind === 'term' ? { textOf: number } : {};
  return totalCall(
    'string',
    { name: 'number text', run: String, place: naming(place, 'a number read as text'), hints },
    [number],
  );
}

/** These are the only characters outside ASCII that a change of case turns into ASCII. */
const FOLDED_TO_ASCII = ['\u017f', '\u0131', '\u212a', '\u0130'];

/** Gives a text with each character changed to upper or lower case by `change`. */
export function changeCase(name: string, change: (text: string) => string, text: Shape, place: Place): Shape {
  const equals = (wanted: string): Formula | undefined => {
    if (/[^ -~]/.test(wanted)) return undefined;
    const classes = Array.from(wanted, (character) => {
      const candidates = new Set([character.toUpperCase(), character.toLowerCase(), ...FOLDED_TO_ASCII]);
      return [...candidates].filter((candidate) => change(candidate) === character).map(escapeRegex);
    });
    if (classes.some((sources) => sources.length === 0)) return FALSE;
    const regex = `^${classes.map((sources) => `(?:${sources.join('|')})`).join('')}$`;
    return matchesRegex(text, regex, [wanted, wanted.toLowerCase(), wanted.toUpperCase()]);
  };
  return totalCall('string', { name, run: change, place: naming(place, `${name}()`), hints: { equals } }, [text]);
}

/** Gives the number of characters. */
export function lengthOf(text: Shape, place: Place): Shape {
  const atLeast = (count: number): Formula | undefined => {
    if (count < 2) return count < 1 ? TRUE : -equalTexts(text, constant(''));
    const samples = ['a'.repeat(Math.min(count, 1000)), 'a'.repeat(Math.min(count - 1, 1000))];
    return count > 1000 ? undefined : matchesRegex(text, `(?s)^.{${count}}`, samples);
  };
  const run = (value: string): number => Array.from(value).length;
  return totalCall(
    'integer',
    { name: 'text length', run, place: naming(place, 'the length of a text'), hints: { atLeast } },
    [text],
  );
}

export function isRegex(pattern: string | undefined): pattern is string {
  try {
    return pattern !== undefined && Boolean(compileRegex(pattern));
  } catch {
    return false;
  }
}
