// This folder is the first stage of compiling CEL. It turns text into tokens (lexer.ts), and tokens into a tree
// (ast.ts). Macros such as `all` and `has` look like calls, and macros.ts gives them nodes of their own.
import { MAX_VALUE_DEPTH } from '../../values/json/size.ts';
import { meter } from '../../values/meter.ts';
import { CelCompileError } from '../errors.ts';
import { type Call, dottedName, type Expression, type Span, type StructLiteral } from './ast.ts';
import { syntaxError, type Token, tokenize } from './lexer.ts';
import { numberValue, stringValue } from './literals.ts';
import { recogniseMacro } from './macros.ts';
import { checkWrapping, heightOf, MAX_EXPRESSION_DEPTH, tooDeep } from './nesting.ts';

/** This is cel-go's limit. */
const MAX_EXPRESSION_LENGTH = 100_000;

const KEYWORDS = new Map([
  ['true', true],
  ['false', false],
  ['null', null],
]);
const RESERVED = new Set(
  'as break const continue else for function if import let loop package namespace return var void while'.split(' '),
);
/** The operators go from the loosest binding to the tightest. */
const BINARY = [
  ['==', '!=', '<', '<=', '>', '>=', 'in'],
  ['+', '-'],
  ['*', '/', '%'],
];
const LIKELY = new Map([
  ['and', '&&'],
  ['or', '||'],
]);

/** Throws a CelCompileError. */
export function parse(source: string): Expression {
  if (source.length > MAX_EXPRESSION_LENGTH) {
    const message = `the expression is longer than the limit of ${MAX_EXPRESSION_LENGTH} characters`;
    throw new CelCompileError(message, { start: 0, end: 1 });
  }
  const root = new Parser(source).whole();
  heightOf(root);
  // Each level of a value takes at least two characters to build.
  if (source.length > MAX_VALUE_DEPTH) checkWrapping(root);
  return root;
}

/** Gives undefined for bad syntax, which is left for the compiler to report. */
export function parseIfValid(source: string): Expression | undefined {
  try {
    return parse(source);
  } catch (error) {
    if (error instanceof CelCompileError) return undefined;
    throw error;
  }
}

class Parser {
  readonly #tokens: Token[];
  readonly #end: Token;
  #at = 0;
  #depth = 0;

  constructor(source: string) {
    this.#tokens = tokenize(source);
    meter(this.#tokens.length * 30);
    const end = this.#tokens.at(-1)?.end ?? 0;
    this.#end = { kind: 'end', text: '', start: Math.max(end - 1, 0), end };
  }

  whole(): Expression {
    const root = this.#expression();
    if (this.#next.kind !== 'end') throw this.#unexpected('an operator');
    return root;
  }

  get #next(): Token {
    return this.#tokens[this.#at] ?? this.#end;
  }

  get #previous(): Token {
    return this.#tokens[this.#at - 1] ?? this.#end;
  }

  #take(): Token {
    return this.#tokens[this.#at++] ?? this.#end;
  }

  #accept(text: string): boolean {
    if (this.#next.text !== text) return false;
    this.#at++;
    return true;
  }

  #expect(text: string): void {
    if (!this.#accept(text)) throw this.#unexpected(`'${text}'`);
  }

  #unexpected(wanted: string): CelCompileError {
    const token = this.#next;
    const found = token.kind === 'end' ? 'the end of the expression' : `'${token.text.slice(0, 40)}'`;
    const likely = LIKELY.get(token.text);
    return syntaxError(`expected ${wanted} but found ${found}`, token, likely && `did you mean "${likely}"?`);
  }

  #from(start: number): Span {
    return { start, end: this.#previous.end };
  }

  #operator(name: string, at: Span, start: number, args: Expression[]): Call {
    return { kind: 'call', name, args, at, ...this.#from(start) };
  }

  #expression(): Expression {
    if (++this.#depth > MAX_EXPRESSION_DEPTH) throw tooDeep(this.#next);
    const { start } = this.#next;
    let node = this.#logical('||');
    if (this.#accept('?')) {
      const at = this.#previous;
      const whenTrue = this.#logical('||');
      this.#expect(':');
      node = this.#operator('_?_:_', at, start, [node, whenTrue, this.#expression()]);
    }
    this.#depth--;
    return node;
  }

  /** A chain becomes a balanced tree, so that its length does not count as depth. */
  #logical(symbol: '||' | '&&'): Expression {
    const terms: (Span & { node: Expression; at: Span })[] = [];
    do {
      const at = this.#previous;
      const { start } = this.#next;
      const node = symbol === '||' ? this.#logical('&&') : this.#binary(0);
      if (terms.length === 0 && this.#next.text !== symbol) return node;
      terms.push({ node, at, ...this.#from(start) });
    } while (this.#accept(symbol));
    const join = (from: number, to: number): (typeof terms)[number] => {
      if (to - from === 1) return terms[from] as (typeof terms)[number];
      const middle = Math.ceil((from + to) / 2);
      const [left, right] = [join(from, middle), join(middle, to)];
      const span = { start: left.start, end: right.end };
      const node: Call = { kind: 'call', name: `_${symbol}_`, args: [left.node, right.node], at: right.at, ...span };
      return { node, at: left.at, ...span };
    };
    return join(0, terms.length).node;
  }

  #binary(level: number): Expression {
    const symbols = BINARY[level];
    if (!symbols) return this.#unary();
    const { start } = this.#next;
    let node = this.#binary(level + 1);
    while (symbols.includes(this.#next.text)) {
      const token = this.#take();
      const name = token.text === 'in' ? '@in' : `_${token.text}_`;
      node = this.#operator(name, token, start, [node, this.#binary(level + 1)]);
    }
    return node;
  }

  #atNegativeNumber(): boolean {
    const kind = this.#tokens[this.#at + 1]?.kind;
    return this.#next.text === '-' && (kind === 'int' || kind === 'double');
  }

  #unary(): Expression {
    const token = this.#next;
    if ((token.text !== '!' && token.text !== '-') || this.#atNegativeNumber()) return this.#member();
    let count = 0;
    while (this.#accept(token.text)) count++;
    const operand = this.#member();
    return count % 2 === 0 ? operand : this.#operator(`${token.text}_`, token, token.start, [operand]);
  }

  #member(): Expression {
    const { start } = this.#next;
    let node = this.#primary();
    for (let length = 0; ; length++) {
      if (length > MAX_EXPRESSION_DEPTH) throw tooDeep(node);
      if (this.#accept('.')) {
        const optional = this.#accept('?');
        const at = this.#next;
        const field = this.#fieldName();
        node =
          !optional && at.kind === 'name' && this.#accept('(')
            ? this.#call(field, at, start, node)
            : { kind: 'select', operand: node, field, optional, ...this.#from(start) };
      } else if (this.#accept('[')) {
        const optional = this.#accept('?');
        const key = this.#expression();
        this.#expect(']');
        node = { kind: 'index', operand: node, key, optional, ...this.#from(start) };
      } else {
        const name = this.#next.text === '{' ? dottedName(node) : undefined;
        if (name === undefined) return node;
        node = this.#struct(name, start);
      }
    }
  }

  #fieldName(): string {
    const { kind, text } = this.#next;
    if (kind === 'quoted name') return this.#take().text.slice(1, -1);
    if (kind !== 'name' || text === 'in' || KEYWORDS.has(text)) throw this.#unexpected('a field name');
    return this.#take().text;
  }

  #call(name: string, at: Span, start: number, target?: Expression): Expression {
    const args: Expression[] = [];
    if (!this.#accept(')')) {
      do args.push(this.#expression());
      while (this.#accept(','));
      this.#expect(')');
    }
    return recogniseMacro({ kind: 'call', name, target, args, at, ...this.#from(start) });
  }

  /** The items of a literal, each of which a `?` may make optional. A last comma is allowed. */
  #items<T>(closing: string, item: () => T): (T & { optional: boolean })[] {
    const items: (T & { optional: boolean })[] = [];
    while (!this.#accept(closing)) {
      items.push({ optional: this.#accept('?'), ...item() });
      if (this.#next.text !== closing && !this.#accept(',')) throw this.#unexpected(`',' or '${closing}'`);
    }
    return items;
  }

  #valueAfterColon(): Expression {
    this.#expect(':');
    return this.#expression();
  }

  #struct(name: string, start: number): StructLiteral {
    this.#expect('{');
    const fields = this.#items('}', () => ({
      at: this.#next,
      name: this.#fieldName(),
      value: this.#valueAfterColon(),
    }));
    return { kind: 'struct', name, fields, ...this.#from(start) };
  }

  #primary(): Expression {
    const { start } = this.#next;
    if (this.#accept('(')) {
      const node = this.#expression();
      this.#expect(')');
      return node;
    }
    if (this.#accept('[')) {
      const items = this.#items(']', () => ({ value: this.#expression() }));
      return { kind: 'list', items, ...this.#from(start) };
    }
    if (this.#accept('{')) {
      const entries = this.#items('}', () => ({ key: this.#expression(), value: this.#valueAfterColon() }));
      return { kind: 'map', entries, ...this.#from(start) };
    }
    const negative = this.#atNegativeNumber() && this.#accept('-');
    switch (this.#next.kind) {
      case 'int':
      case 'uint':
      case 'double':
        return { kind: 'literal', value: numberValue(this.#take(), negative), ...this.#from(start) };
      case 'string':
        return { kind: 'literal', value: stringValue(this.#take()), ...this.#from(start) };
      default:
        return this.#name(start);
    }
  }

  #name(start: number): Expression {
    const value = KEYWORDS.get(this.#next.text);
    if (value !== undefined) return { kind: 'literal', value, start, end: this.#take().end };
    const dot = this.#accept('.') ? '.' : '';
    const token = this.#next;
    if (token.kind !== 'name' || token.text === 'in') throw this.#unexpected('a value');
    if (RESERVED.has(token.text)) throw new CelCompileError(`reserved identifier: ${token.text}`, token);
    const name = dot + this.#take().text;
    return this.#accept('(') ? this.#call(name, token, start) : { kind: 'identifier', name, ...this.#from(start) };
  }
}
