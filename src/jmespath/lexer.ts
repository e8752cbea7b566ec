import { parseJson } from '../values/json/text.ts';
import type { Json } from '../values/json.ts';
import { TextError } from '../values/text-error.ts';
import type { Span } from '../values/text-error.ts';
import { JmesPathSyntaxError } from './errors.ts';

export interface Token extends Span {
  /** `name`, `quoted`, `literal`, `number`, `end`, or the text of an operator. */
  readonly type: string;
  readonly value: Json;
}

const PLAIN_TOKEN = /([ \t\r\n]+)|([A-Za-z_]\w*)|(-?\d+)|\[[?\]]|\|\||&&|[<>=!]=|[.*,:@()[\]{}|&<>!]/y;

const FIXES: Readonly<Record<string, string>> = {
  '=': 'compare with ==',
  '-': 'put a key that has a hyphen in double quotes, or use subtract()',
  '/': 'put a key that has a slash in double quotes, or use divide()',
  '+': 'use add() for numbers and join() for text',
};

export function tokenize(text: string): Token[] {
  const tokens: Token[] = [];
  for (let start = 0; start < text.length;) {
    const token = '\'"`'.includes(text.charAt(start)) ? readQuoted(text, start) : readPlain(text, start);
    if (token.type !== 'space') tokens.push(token);
    start = token.end;
  }
  return tokens;
}

function readPlain(text: string, start: number): Token {
  PLAIN_TOKEN.lastIndex = start;
  const match = PLAIN_TOKEN.exec(text);
  if (!match) {
    const character = String.fromCodePoint(text.codePointAt(start) ?? 0);
    const span = { start, end: start + character.length };
    throw new JmesPathSyntaxError(`unexpected character ${JSON.stringify(character)}`, span, FIXES[character]);
  }
  const [word, space, name, number] = match;
  const end = start + word.length;
  if (number) return { type: 'number', value: Number(number), start, end };
  return { type: space ? 'space' : name ? 'name' : word, value: word, start, end };
}

function readQuoted(text: string, start: number): Token {
  const quote = text.charAt(start);
  let close = start + 1;
  while (close < text.length && text[close] !== quote) {
    // In a raw string, a backslash escapes nothing but a quote.
    close += text[close] === '\\' && (quote !== "'" || text[close + 1] === quote) ? 2 : 1;
  }
  if (close >= text.length) throw new JmesPathSyntaxError(`${quote} is never closed`, { start, end: text.length });
  const span = { start, end: close + 1 };
  if (quote === '"') return { type: 'quoted', value: readJson(text.slice(start, span.end), span), ...span };
  const content = text.slice(start + 1, close).replaceAll(`\\${quote}`, quote);
  if (quote === "'") return { type: 'literal', value: content, ...span };
  return {
    type: 'literal',
    value: readJson(content, span, "backticks hold JSON; write text in 'single quotes'"),
    ...span,
  };
}

function readJson(text: string, span: Span, fix?: string): Json {
  try {
    return parseJson(text);
  } catch (error) {
    throw error instanceof TextError ? new JmesPathSyntaxError(`invalid JSON: ${error.reason}`, span, fix) : error;
  }
}
