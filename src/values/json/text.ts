import { parse as parseLosslessly } from 'lossless-json';
import { messageOf } from '../errors.ts';
import { isObject, type Json } from '../json.ts';
import { MAX_DEPTH, TextError, TOO_DEEP } from '../text-error.ts';
import { meter } from '../meter.ts';

/** Throws a TextError. The last of two equal keys wins. */
export function parseJson(text: string): Json {
  meter(text.length);
  let value: Json;
  try {
    value = JSON.parse(text) as Json;
  } catch {
    // The second parser says where the fault is, and quotes no more of the text than a character or two.
    return parseExactly(text);
  }
  const found = inspect(value, 1);
  if (found & DEEP) throw new TextError(TOO_DEEP, '', 0);
  return found & INEXACT ? parseExactly(text) : value;
}

export function formatJson(value: unknown, indent = 0): string {
  try {
    return JSON.stringify(value, undefined, indent);
  } catch {
    // JSON.stringify refuses a bigint, so a value that holds one is written by the slower library.
    return formatExactly(value, ' '.repeat(indent), indent > 0 ? '\n' : '');
  }
}

/** A number where that is exact, and a bigint for the rest of the 64-bit integers. Beyond those, Go too has a float. */
export function narrowInteger(integer: bigint): number | bigint {
  const near = Number(integer);
  return Number.isSafeInteger(near) || integer < -(2n ** 63n) || integer >= 2n ** 64n ? near : integer;
}

const DEEP = 1;
const INEXACT = 2;

function inspect(value: Json | undefined, depth: number): number {
  if (typeof value !== 'object' || value === null) {
    return typeof value === 'number' && Math.abs(value) > Number.MAX_SAFE_INTEGER ? INEXACT : 0;
  }
  if (depth > MAX_DEPTH) return DEEP;
  let found = 0;
  if (Array.isArray(value)) for (const item of value) found |= inspect(item, depth + 1);
  else for (const key in value) found |= inspect(value[key], depth + 1);
  return found;
}

function parseExactly(text: string): Json {
  meter(3 * text.length);
  try {
    return parseLosslessly(text, undefined, { parseNumber, onDuplicateKey: ({ newValue }) => newValue }) as Json;
  } catch (error) {
    if (error instanceof RangeError) throw new TextError(TOO_DEEP, '', 0);
    const [reason = '', offset = '0'] = messageOf(error).split(/ at position (\d+)$/);
    throw new TextError(reason, text, Number(offset));
  }
}

function parseNumber(digits: string): number | bigint {
  const value = /^-?\d{16,20}$/.test(digits) ? narrowInteger(BigInt(digits)) : Number(digits);
  if (value === Infinity || value === -Infinity) throw new SyntaxError('a number is too large');
  return value;
}

function formatExactly(value: unknown, step: string, margin: string): string {
  if (typeof value === 'bigint') return String(value);
  const inner = margin + step;
  const enclose = (open: string, parts: string[], close: string): string =>
    parts.length === 0 ? open + close : open + inner + parts.join(`,${inner}`) + margin + close;
  if (Array.isArray(value))
    return enclose(
      '[',
      value.map((item) => formatExactly(item ?? null, step, inner)),
      ']',
    );
  if (!isObject(value)) return JSON.stringify(value);
  const members = Object.entries(value)
    .filter(([, member]) => member !== undefined)
    .map(([key, member]) => `${JSON.stringify(key)}:${step && ' '}${formatExactly(member, step, inner)}`);
  return enclose('{', members, '}');
}
