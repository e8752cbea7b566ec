import { checkTextLength } from '../run.ts';
import { compareText } from '../../values/text/go-format.ts';
import { define, type Numeric } from './definition.ts';
import { meter } from '../../values/meter.ts';
import { charactersOf } from '../../values/text/characters.ts';

export const textFunctions = [
  define('starts_with', ['string', 'string'], 'bool', 'whether a text begins with another', (text, prefix) =>
    text.startsWith(prefix),
  ),
  define('ends_with', ['string', 'string'], 'bool', 'whether a text ends with another', (text, suffix) =>
    text.endsWith(suffix),
  ),
  define(
    'compare',
    ['string', 'string'],
    'number',
    '-1, 0 or 1, as the first text sorts against the second',
    compareText,
  ),
  define(
    'equal_fold',
    ['string', 'string'],
    'bool',
    'whether two texts are equal but for case',
    (left, right) => toLower(toUpper(left)) === toLower(toUpper(right)),
  ),
  define('to_upper', ['string'], 'string', 'a text in upper case', toUpper),
  define('to_lower', ['string'], 'string', 'a text in lower case', toLower),
  define('join', ['string', 'array[string]'], 'string', 'the texts of a list with a separator between', join),
  define('split', ['string', 'string'], 'array[string]', 'the parts of a text between separators', split),
  define(
    'replace',
    ['string', 'string', 'string', 'number'],
    'string',
    'replaces the second text with the third, so many times or, if that is negative, everywhere',
    replace,
  ),
  define(
    'replace_all',
    ['string', 'string', 'string'],
    'string',
    'replaces the second text with the third everywhere',
    (text, old, replacement) => replace(text, old, replacement, -1),
  ),
  define('trim', ['string', 'string'], 'string', 'takes any of the given characters off both ends', trim),
  define('trim_prefix', ['string', 'string'], 'string', 'a text without this beginning', (text, prefix) =>
    text.startsWith(prefix) ? text.slice(prefix.length) : text,
  ),
  define('truncate', ['string', 'number'], 'string', 'the first so many characters', (text, length) =>
    charactersOf(text)
      .slice(0, Math.max(Number(length), 0))
      .join(''),
  ),
];

function toUpper(text: string): string {
  return changeCase(text, (part) => part.toUpperCase());
}

function toLower(text: string): string {
  return changeCase(text, (part) => part.toLowerCase());
}

/** Go maps one character to one, whatever stands beside it, so `ß` does not become `SS`. */
function changeCase(text: string, change: (part: string) => string): string {
  if (!/\P{ASCII}/u.test(text)) return change(text);
  meter(8 * text.length);
  return text.replace(/\p{ASCII}+|./gsu, (part) => (change(part).length === part.length ? change(part) : part));
}

function join(separator: string, parts: readonly string[]): string {
  meter(2 * parts.length);
  checkTextLength(parts.reduce((length, part) => length + part.length + separator.length, -separator.length));
  return parts.join(separator);
}

function split(text: string, separator: string): string[] {
  return separator === '' ? charactersOf(text) : text.split(separator);
}

function replace(text: string, old: string, replacement: string, times: Numeric): string {
  // The empty text is found before each character and after the last.
  const parts = old === '' ? ['', ...split(text, ''), ''] : text.split(old);
  const count = Math.trunc(Number(times));
  if (count < 0 || count >= parts.length - 1) return join(replacement, parts);
  return join(replacement, parts.slice(0, count + 1)) + old + parts.slice(count + 1).join(old);
}

function trim(text: string, unwanted: string): string {
  const cut = new Set(charactersOf(unwanted));
  const characters = charactersOf(text);
  const kept = (character: string): boolean => !cut.has(character);
  return characters.slice(characters.findIndex(kept), characters.findLastIndex(kept) + 1).join('');
}
