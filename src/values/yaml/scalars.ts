import { DEFAULT_SCHEMA, FAILSAFE_SCHEMA, Type, type Schema } from 'js-yaml';
import { narrowInteger } from '../json/text.ts';
import type { Json } from '../json.ts';
import { once } from '../once.ts';

// Plain scalars as kubectl reads them: YAML 1.1's booleans and octals, but dates and 12:30:45 stay text.

const TAG = 'tag:yaml.org,2002:';
export const MERGE_TAG = `${TAG}merge`;
const NULLS = new Set([null, '', '~', 'null', 'Null', 'NULL']);
const TRUE = ['y', 'Y', 'yes', 'Yes', 'YES', 'true', 'True', 'TRUE', 'on', 'On', 'ON'];
const BOOLEANS = new Set([...TRUE, 'n', 'N', 'no', 'No', 'NO', 'false', 'False', 'FALSE', 'off', 'Off', 'OFF']);
const INTEGER = /^[-+]?(?:0[xX][\da-fA-F]{1,16}|0[oO]?[0-7]{1,22}|0[bB][01]{1,64}|0|[1-9]\d{0,19})$/;
const SMALL_INTEGER = /^[1-9]\d{0,14}$/;
/** Every number is made of these, and quantities such as `64Mi` are not. */
const NUMERALS = /^[-+.\d_a-fox]+$/i;
const BASE64 = /^(?:[A-Za-z\d+/]{4})*(?:[A-Za-z\d+/]{2}==|[A-Za-z\d+/]{3}=)?$/;
const FLOAT = /^[-+]?(?:\.\d+|\d+(?:\.\d*)?)(?:[eE][-+]?\d+)?$/;

/** A number starts with a character from `+` to `9`, so most words need no further test. */
function startsAsNumber(text: string): boolean {
  const first = text.charCodeAt(0);
  return first >= 0x2b && first <= 0x39;
}

/** Where a tag stands on the line above its value, the parser passes a value that it has already read. */
function digitsOf(text: unknown): string {
  return typeof text === 'string' && startsAsNumber(text) && !text.startsWith('._') ? text.replaceAll('_', '') : '';
}

function isInteger(text: string | null): boolean {
  const digits = digitsOf(text);
  return digits !== '' && INTEGER.test(digits);
}

function isFloat(text: string | null): boolean {
  const digits = digitsOf(text);
  return digits !== '' && FLOAT.test(digits) && Number.isFinite(Number(digits));
}

function readInteger(text: string): number | bigint {
  if (SMALL_INTEGER.test(text)) return Number(text);
  const magnitude = BigInt(
    digitsOf(text)
      .replace(/^[-+]/, '')
      .replace(/^0(?=\d)/, '0o'),
  );
  return narrowInteger(text.startsWith('-') ? -magnitude : magnitude);
}

/** What the types below make of a scalar with no quotes or tag. */
export function readPlainScalar(text: string): Json {
  if (startsAsNumber(text)) {
    if (SMALL_INTEGER.test(text)) return Number(text);
    if (!NUMERALS.test(text)) return text;
    if (isInteger(text)) return readInteger(text);
    return isFloat(text) ? Number(digitsOf(text)) : text;
  }
  if (text.length > 5) return text;
  if (NULLS.has(text)) return null;
  return BOOLEANS.has(text) ? TRUE.includes(text) : text;
}

const numberTypes = (): Type[] => [
  new Type(`${TAG}int`, {
    kind: 'scalar',
    resolve: isInteger,
    construct: readInteger,
    predicate: (value: unknown) => typeof value === 'bigint' || Number.isSafeInteger(value),
    represent: String,
  }),
  new Type(`${TAG}float`, {
    kind: 'scalar',
    resolve: isFloat,
    construct: (text: string) => Number(digitsOf(text)),
    predicate: (value: unknown) => typeof value === 'number',
    represent: (value: unknown) => (Number.isInteger(value) ? Number(value).toExponential() : String(value)),
  }),
];

export const readingSchema = once((): Schema =>
  FAILSAFE_SCHEMA.extend({
    implicit: [
      new Type(`${TAG}null`, {
        kind: 'scalar',
        resolve: (text: string | null) => text === null || (text.length <= 4 && NULLS.has(text)),
        construct: () => null,
      }),
      new Type(`${TAG}bool`, {
        kind: 'scalar',
        resolve: (text: string | null) => text !== null && text.length <= 5 && BOOLEANS.has(text),
        construct: (text: string) => TRUE.includes(text),
      }),
      ...numberTypes(),
      new Type(MERGE_TAG, { kind: 'scalar', resolve: (text: string | null) => text === '<<' }),
    ],
    explicit: [
      new Type(`${TAG}binary`, {
        kind: 'scalar',
        resolve: (text: string | null) => BASE64.test(text?.replace(/[\r\n]/g, '') ?? ''),
        construct: (text: string | null) =>
          new TextDecoder().decode(Uint8Array.from(atob(text ?? ''), (byte) => byte.charCodeAt(0))),
      }),
      // kubectl passes over a tag that it does not know, such as in `image: !nginx`.
      ...(['scalar', 'sequence', 'mapping'] as const).map(
        (kind) => new Type('', { kind, multi: true, construct: (value: unknown) => value ?? '' }),
      ),
    ],
  }),
);

/** The default schema beneath makes text be quoted wherever any common parser would take it for something else. */
export const writingSchema = once((): Schema => DEFAULT_SCHEMA.extend({ implicit: numberTypes() }));
