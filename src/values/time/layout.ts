import { EvaluationError } from '../errors.ts';
import { fractionToNanoseconds, type Time, type TimeFields, timeFromFields } from '../time.ts';

interface Reading extends TimeFields {
  dayOfYear?: number;
  afternoon?: boolean;
}

/** What one element of a layout accepts, and what it makes of that. */
type Element = readonly [syntax: RegExp, read?: (text: string, reading: Reading) => void];

const MONTHS = 'january february march april may june july august september october november december'.split(' ');
const WEEKDAYS = 'sunday monday tuesday wednesday thursday friday saturday'.split(' ');

const ELEMENT_NAME =
  /January|Jan(?![a-z])|Monday|Mon(?![a-z])|MST|002|0[1-6]|15|2006|__2|_2(?!006)|[1-5]|PM|pm|[-Z]07(?::00:00|0000|:00|00)?|[.,](?:0+|9+)(?!\d)/g;

const ELEMENTS: Readonly<Record<string, Element>> = {
  January: [anyOf(MONTHS), readMonthName],
  Jan: [anyOf(MONTHS.map((name) => name.slice(0, 3))), readMonthName],
  Monday: [anyOf(WEEKDAYS)],
  Mon: [anyOf(WEEKDAYS.map((name) => name.slice(0, 3)))],
  MST: [/^(?:ChST|MeST|GMT(?:[+-]\d+)?|WITA|[A-Z]{3,4}T|[A-Z]{3}|[+-]\d+)/],
  '2006': numeric('year', /^\d{4}/),
  '06': [/^\d\d/, (text, reading) => (reading.year = Number(text) + (Number(text) >= 69 ? 1900 : 2000))],
  '01': numeric('month', /^\d\d/),
  '1': numeric('month', /^\d\d?/),
  '02': numeric('day', /^\d\d/),
  '2': numeric('day', /^\d\d?/),
  _2: numeric('day', /^ ?\d\d?/),
  '002': numeric('dayOfYear', /^\d{3}/),
  __2: numeric('dayOfYear', /^ {0,2}\d{1,3}/),
  '15': numeric('hour', /^\d\d?/),
  '03': numeric('hour', /^(?:0\d|1[0-2])/),
  '3': numeric('hour', /^(?:0\d|1[0-2]|\d(?!\d))/),
  '04': numeric('minute', /^\d\d/),
  '4': numeric('minute', /^\d\d?/),
  '05': numeric('second', /^\d\d/),
  '5': numeric('second', /^\d\d?/),
  PM: [/^[AP]M/, (text, reading) => (reading.afternoon = text === 'PM')],
  pm: [/^[ap]m/, (text, reading) => (reading.afternoon = text === 'pm')],
};

const MAX_LAYOUT_LENGTH = 1000;

/**
 * Reads a time by a Go layout, which is how `Mon Jan 2 15:04:05 MST 2006` would be written.
 * A zone's abbreviation says nothing of its offset, so it counts as UTC.
 */
export function parseTimeLayout(layout: string, text: string): Time {
  if (layout.length > MAX_LAYOUT_LENGTH) {
    throw new EvaluationError(`a time layout is longer than the limit of ${MAX_LAYOUT_LENGTH} characters`);
  }
  const reading: Reading = { year: 0, month: 1, day: 1, hour: 0, minute: 0, second: 0, nanosecond: 0, offset: 0 };
  const quote = JSON.stringify;
  let rest = text;
  const take = (length: number | undefined, wanted: string): string => {
    if (length === undefined) {
      throw new EvaluationError(
        `parsing time ${quote(text)} as ${quote(layout)}: cannot parse ${quote(rest)} as ${quote(wanted)}`,
      );
    }
    const taken = rest.slice(0, length);
    rest = rest.slice(length);
    return taken;
  };

  const names = layout.match(ELEMENT_NAME) ?? [];
  for (const [at, literal] of layout.split(ELEMENT_NAME).entries()) {
    take(literalLength(literal, rest), literal);
    const name = names[at];
    if (name === undefined) break;
    const [syntax, read] = elementOf(name);
    const taken = take(syntax.exec(rest)?.[0].length, name);
    read?.(taken, reading);
    // Seconds may have a fraction that the layout does not mention.
    if ((name === '05' || name === '5') && !/^[.,]/.test(names[at + 1] ?? '')) {
      readFraction(take(OPTIONAL_FRACTION.exec(rest)?.[0].length, name), reading);
    }
  }
  if (rest !== '') throw new EvaluationError(`parsing time ${quote(text)}: extra text: ${quote(rest)}`);
  const time = timeOf(reading);
  if (!time) throw new EvaluationError(`parsing time ${quote(text)}: a field is out of range`);
  return time;
}

const OPTIONAL_FRACTION = /^(?:[.,]\d+)?/;

function elementOf(name: string): Element {
  const element = ELEMENTS[name];
  if (element) return element;
  if (name[1] === '9') return [OPTIONAL_FRACTION, readFraction];
  if (/^[.,]/.test(name)) return [new RegExp(`^[.,]\\d{${name.length - 1}}`), readFraction];
  // What is left is an offset, whose name is one of ten fixed texts.
  const digits = name.slice(1).replace(/\d/g, '\\d');
  return [new RegExp(`^(?:[+-]${digits}${name.startsWith('Z') ? '|Z' : ''})`), readOffset];
}

/** How much of the text the literal covers. A run of spaces stands for any run of spaces. */
function literalLength(literal: string, text: string): number | undefined {
  let at = 0;
  for (const character of literal.replace(/ +/g, ' ')) {
    if (!text.startsWith(character, at) && !(character === ' ' && at === text.length)) return undefined;
    if (character !== ' ') at += character.length;
    else while (text[at] === ' ') at++;
  }
  return at;
}

function timeOf(reading: Reading): Time | undefined {
  const fields = { ...reading };
  if (reading.afternoon === true && reading.hour < 12) fields.hour += 12;
  if (reading.afternoon === false && reading.hour === 12) fields.hour = 0;
  if (reading.dayOfYear !== undefined) {
    const date = new Date(0);
    date.setUTCFullYear(reading.year, 0, reading.dayOfYear);
    if (date.getUTCFullYear() !== reading.year) return undefined;
    fields.month = date.getUTCMonth() + 1;
    fields.day = date.getUTCDate();
  }
  return Math.abs(reading.offset) > 25 * 3600 ? undefined : timeFromFields(fields);
}

function anyOf(names: readonly string[]): RegExp {
  return new RegExp(`^(?:${names.join('|')})`, 'i');
}

function numeric(field: keyof TimeFields | 'dayOfYear', syntax: RegExp): Element {
  return [syntax, (text, reading) => (reading[field] = Number(text))];
}

function readMonthName(text: string, reading: Reading): void {
  reading.month = MONTHS.findIndex((name) => name.startsWith(text.toLowerCase())) + 1;
}

function readFraction(text: string, reading: Reading): void {
  reading.nanosecond = fractionToNanoseconds(text.slice(1));
}

function readOffset(text: string, reading: Reading): void {
  const [hours = 0, minutes = 0, seconds = 0] = (text.match(/\d\d/g) ?? []).map(Number);
  const offset = hours * 3600 + minutes * 60 + seconds;
  reading.offset = text.startsWith('-') ? 0 - offset : offset;
}
