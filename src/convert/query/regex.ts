// `regex_replace_all`. The usual patterns are anchored, and are written with `find`, which every target has.
import { choose, TRUE } from '../cel/logic.ts';
import { call, type Cel, concat, literal, method } from '../cel/tree.ts';
import { refuse } from '../refusal.ts';
import type { Environment } from '../rule/environment.ts';
import { asText, computed, knownValue, STRING, type TranslatedValue } from '../value/value.ts';

/** A replacement is made of texts and of the numbers of groups. */
type Replacement = readonly (string | number)[];

const GROUP = /\$(?:\{(\w+)\}|(\w+))/;
const ESCAPE_OR_CLASS = /\\.|\[\^?\]?(?:\\.|[^\]\\])*\]/g;
const REST = /\(\.\*\)\$?$/;

export function replaceMatches(
  pattern: TranslatedValue,
  subject: TranslatedValue,
  template: TranslatedValue,
  isLiteral: boolean,
  { target }: Environment,
): TranslatedValue {
  const [source, written] = [knownValue(pattern), knownValue(template)];
  if (typeof written !== 'string' && typeof written !== 'number')
    refuse('a replacement for a regular expression that is not a constant');
  const replacement = isLiteral ? [String(written)] : parseReplacement(String(written));
  const text = asText(subject);
  if (typeof source === 'string') subject.shapes?.forEach((shape) => shape.addMatching(source));
  const anchored = typeof source === 'string' ? replaceAnchored(text, source, replacement) : undefined;
  if (anchored) return computed(anchored, STRING);
  if (target === 'native')
    refuse('this replacement of a regular expression, since the API server has no regex.replace');
  const spelt = replacement.map((part) => (typeof part === 'number' ? `\\${part}` : part.replaceAll('\\', '\\\\')));
  return computed(call('regex.replace', text, pattern.get, literal(spelt.join(''))), STRING);
}

function parseReplacement(template: string): Replacement {
  return template.split('$$').flatMap((piece, at) => {
    const parts = piece.split(GROUP).flatMap((part: string | undefined, place): Replacement => {
      if (place % 3 === 0 || part === undefined) return [part ?? ''];
      return /^\d$/.test(part)
        ? [Number(part)]
        : refuse(`the group ${part} in the replacement for a regular expression`);
    });
    return at > 0 ? ['$', ...parts] : parts;
  });
}

/** Gives undefined unless the pattern can match only once, at either end of the text, and its groups can be cut out. */
function replaceAnchored(text: Cel, source: string, replacement: Replacement): Cel | undefined {
  const structure = source.replaceAll(ESCAPE_OR_CLASS, 'x');
  if (hasOuterChoice(structure)) return undefined;
  const find = (pattern: string): Cel => method(text, 'find', literal(pattern));
  const after = (pattern: string): Cel => method(text, 'substring', call('size', find(pattern)));
  const ifMatches = (replaced: Cel, test = method(text, 'matches', literal(source))): Cel =>
    choose(test, replaced, text);
  const groups = replacement.filter((part) => typeof part === 'number');
  if (groups.length === 0) {
    const fixed = literal(replacement.join(''));
    if (structure.startsWith('^')) return ifMatches(concat([fixed, after(source)]));
    if (!/(?:\$|\.[*+])$/.test(structure)) return undefined;
    const end: Cel = { op: 'binary', operator: '-', left: call('size', text), right: call('size', find(source)) };
    return ifMatches(concat([method(text, 'substring', literal(0), end), fixed]));
  }
  // A last group that takes the rest of the text is whatever follows the match of the pattern before it.
  const last = structure.match(/\((?!\?)|\(\?P?</g)?.length;
  if (!structure.startsWith('^') || !REST.test(structure) || groups.some((group) => group !== last)) return undefined;
  const head = source.replace(REST, '');
  const replaced = concat(replacement.map((part) => (typeof part === 'number' ? after(head) : literal(part))));
  return ifMatches(replaced, /^\^\(.*\)[?*]$/.test(head) && isOneGroup(structure.replace(REST, '')) ? TRUE : undefined);
}

function withoutGroups(structure: string): string {
  const flatter = structure.replaceAll(/\([^()]*\)/g, 'x');
  return flatter === structure ? structure : withoutGroups(flatter);
}

function hasOuterChoice(structure: string): boolean {
  return withoutGroups(structure).includes('|');
}

function isOneGroup(structure: string): boolean {
  return /^\^x[?*]$/.test(withoutGroups(structure));
}
