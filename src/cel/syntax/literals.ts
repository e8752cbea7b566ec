import { Bytes } from '../values/bytes.ts';
import { double, MAX_INT, MAX_UINT, MIN_INT, narrow, Uint } from '../values/numbers.ts';
import type { Value } from '../values/value.ts';
import { syntaxError, type Token } from './lexer.ts';

const PIECE = /[^\\]+|\\(?:[abfnrtv\\?"'`]|[xX][\da-fA-F]{2}|u[\da-fA-F]{4}|U[\da-fA-F]{8}|[0-3][0-7]{2})?/g;
const CONTROLS: Readonly<Record<string, number>> = { a: 7, b: 8, f: 12, n: 10, r: 13, t: 9, v: 11 };

export function numberValue(token: Token, negative: boolean): Value {
  if (token.kind === 'double') {
    const value = Number(token.text);
    if (Number.isFinite(value)) return double(negative ? -value : value);
  } else if (token.kind === 'uint') {
    const value = BigInt(token.text.slice(0, -1));
    if (value <= MAX_UINT) return new Uint(value);
  } else {
    const value = negative ? -BigInt(token.text) : BigInt(token.text);
    if (value >= MIN_INT && value <= MAX_INT) return narrow(value);
  }
  throw syntaxError(`invalid ${token.kind} literal`, token);
}

export function stringValue(token: Token): Value {
  const [opening = '', bytes, raw, quote = ''] = /^([bB])?([rR])?("""|'''|"|')/.exec(token.text) ?? [];
  const body = token.text.slice(opening.length, -quote.length);
  const plain = (text: string): string => text.replaceAll(/\r\n?/g, '\n');
  if (raw || !body.includes('\\')) return bytes ? Bytes.of(plain(body)) : plain(body);

  const pieces = Array.from(body.matchAll(PIECE), ({ 0: piece, index }) => {
    if (!piece.startsWith('\\')) return plain(piece);
    const code = escapedCode(piece, Boolean(bytes));
    if (code !== undefined) return code;
    const start = token.start + opening.length + index;
    const end = start + Math.max(piece.length, 2);
    const escape = body.slice(index, index + end - start);
    throw syntaxError(`invalid escape '${escape}'`, { start, end }, `write '\\${escape}', or use a raw string: r'...'`);
  });
  if (!bytes) return pieces.map((piece) => (typeof piece === 'string' ? piece : String.fromCodePoint(piece))).join('');
  return new Bytes(
    Uint8Array.from(pieces.flatMap((piece) => (typeof piece === 'string' ? [...Bytes.of(piece).value] : piece))),
  );
}

function escapedCode(escape: string, inBytes: boolean): number | undefined {
  const letter = escape[1];
  if (letter === undefined) return undefined;
  if (escape.length === 2) return CONTROLS[letter] ?? letter.charCodeAt(0);
  if (/\d/.test(letter)) return Number.parseInt(escape.slice(1), 8);
  if (inBytes && /u/i.test(letter)) return undefined;
  const code = Number.parseInt(escape.slice(2), 16);
  return code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff) ? undefined : code;
}
