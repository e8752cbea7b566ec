import { CelCompileError } from '../errors.ts';
import type { Span } from './ast.ts';

export interface Token extends Span {
  readonly kind: 'name' | 'quoted name' | 'int' | 'uint' | 'double' | 'string' | 'symbol' | 'end';
  readonly text: string;
}

const BLANK = /[ \t\r\n\f]+|\/\/[^\n]*/y;
const STRING_START = /([bB]?[rR]?)("""|'''|"|')/y;
const RULES: readonly (readonly [Token['kind'], RegExp])[] = [
  ['name', /[A-Za-z_]\w*/y],
  ['double', /\d*\.\d+(?:[eE][+-]?\d+)?|\d+[eE][+-]?\d+/y],
  ['uint', /(?:0x[\da-fA-F]+|\d+)[uU]/y],
  ['int', /0x[\da-fA-F]+|\d+/y],
  ['symbol', /[=!<>]=|&&|\|\||[-+*/%!<>?:.,()[\]{}]/y],
  ['quoted name', /`[\w./ -]+`/y],
];
const LIKELY = new Map([
  ['=', '=='],
  ['&', '&&'],
  ['|', '||'],
]);

export function syntaxError(message: string, span: Span, fix?: string): CelCompileError {
  return new CelCompileError(`Syntax error: ${message}`, span, fix);
}

function matchAt(pattern: RegExp, source: string, at: number): RegExpExecArray | null {
  pattern.lastIndex = at;
  return pattern.exec(source);
}

export function tokenize(source: string): Token[] {
  const tokens: Token[] = [];
  let at = 0;
  while (at < source.length) {
    if (matchAt(BLANK, source, at)) {
      at = BLANK.lastIndex;
    } else {
      const token = stringAt(source, at) ?? tokenAt(source, at);
      tokens.push(token);
      at = token.end;
    }
  }
  return tokens;
}

function tokenAt(source: string, start: number): Token {
  for (const [kind, pattern] of RULES) {
    const text = matchAt(pattern, source, start)?.[0];
    if (text) return { kind, text, start, end: start + text.length };
  }
  const character = String.fromCodePoint(source.codePointAt(start) ?? 0);
  const likely = LIKELY.get(character);
  const span = { start, end: start + character.length };
  throw syntaxError(`unexpected character '${character}'`, span, likely && `did you mean "${likely}"?`);
}

function stringAt(source: string, start: number): Token | undefined {
  const opening = matchAt(STRING_START, source, start);
  if (!opening) return undefined;
  const [whole, prefix = '', quote = ''] = opening;
  const raw = /r/i.test(prefix);
  let at = start + whole.length;
  while (!source.startsWith(quote, at)) {
    if (at >= source.length || (quote.length === 1 && (source[at] === '\n' || source[at] === '\r'))) {
      throw syntaxError(
        'the string is not closed',
        { start, end: Math.min(at, source.length) },
        `end it with ${quote}`,
      );
    }
    at += !raw && source[at] === '\\' ? 2 : 1;
  }
  const end = at + quote.length;
  return { kind: 'string', text: source.slice(start, end), start, end };
}
