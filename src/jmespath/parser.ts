import { meter } from '../values/meter.ts';
import type { Comparator, Node, NodeBody } from './ast.ts';
import { JmesPathSyntaxError } from './errors.ts';
import { type Token, tokenize } from './lexer.ts';
import { checkWrapping, EXPRESSION_TOO_DEEP, heightOf, MAX_EXPRESSION_DEPTH } from './nesting.ts';

// The limit is generous, because a nested variable can put a whole object into an expression as a literal.
const MAX_EXPRESSION_LENGTH = 1024 * 1024;

const POWER = { pipe: 1, or: 2, and: 3, comparison: 5, flatten: 9, star: 20, filter: 21, dot: 40, not: 45 };

/** How tightly a token holds the expression on its left. */
const BINDING = new Map<string, number>([
  ['|', POWER.pipe],
  ['||', POWER.or],
  ['&&', POWER.and],
  ...['==', '!=', '<', '<=', '>', '>='].map((operator) => [operator, POWER.comparison] as const),
  ['[]', POWER.flatten],
  ['[?', POWER.filter],
  ['.', POWER.dot],
  ['[', 55],
  ['(', 60],
]);

export function parseJmesPath(text: string): Node {
  if (text.length > MAX_EXPRESSION_LENGTH) {
    const message = `the expression is longer than the limit of ${MAX_EXPRESSION_LENGTH} characters`;
    throw new JmesPathSyntaxError(message, { start: 0, end: 1 });
  }
  meter(text.length * 4);
  const root = new Parser(text).parse();
  // Each level of an expression, or of the value that it builds, takes at least one character.
  if (text.length > MAX_EXPRESSION_DEPTH) {
    heightOf(root);
    checkWrapping(root);
  }
  return root;
}

class Parser {
  readonly #text: string;
  readonly #tokens: Token[];
  #at = 0;
  #depth = 0;

  constructor(text: string) {
    this.#text = text;
    this.#tokens = tokenize(text);
    meter(this.#tokens.length * 10);
  }

  parse(): Node {
    const node = this.#expression(0);
    if (this.#peek().type !== 'end') throw this.#unexpected('an operator or the end');
    return node;
  }

  #expression(power: number): Node {
    const outer = this.#depth;
    const { start } = this.#peek();
    this.#descend();
    let node = this.#operand();
    while (power < (BINDING.get(this.#peek().type) ?? 0)) {
      // Each operator puts all that came before it one level further down.
      this.#descend();
      node = this.#node(start, this.#operator(node));
    }
    this.#depth = outer;
    return node;
  }

  #operand(): Node {
    const token = this.#peek();
    const { type, start, value } = token;
    if (type === '[]' || type === '[?' || (type === '[' && this.#opensSubscript())) {
      return this.#node(start, this.#operator(this.#identity()));
    }
    if (this.#accept('name') || this.#accept('quoted'))
      return this.#node(start, { type: 'field', name: value as string });
    if (this.#accept('literal')) return this.#node(start, { type: 'literal', value });
    if (this.#accept('@')) return this.#node(start, { type: 'current' });
    if (this.#accept('!')) return this.#node(start, { type: 'not', operand: this.#expression(POWER.not) });
    if (this.#accept('&')) return this.#node(start, { type: 'reference', operand: this.#expression(0) });
    if (type === '[' || type === '{') return this.#multiSelect();
    if (type === '*') {
      const left = this.#identity();
      this.#at++;
      return this.#node(start, { type: 'valueProjection', left, right: this.#projected(POWER.star) });
    }
    this.#expect('(', 'an expression');
    const inner = this.#expression(0);
    this.#expect(')');
    return inner;
  }

  #operator(left: Node): NodeBody {
    const { type } = this.#peek();
    this.#at++;
    switch (type) {
      case '.':
        if (this.#accept('*')) return { type: 'valueProjection', left, right: this.#projected(POWER.dot) };
        return { type: 'child', left, right: this.#afterDot(POWER.dot) };
      case '|':
        return { type: 'pipe', left, right: this.#expression(POWER.pipe) };
      case '||':
        return { type: 'or', left, right: this.#expression(POWER.or) };
      case '&&':
        return { type: 'and', left, right: this.#expression(POWER.and) };
      case '(':
        return this.#call(left);
      case '[':
        return this.#subscript(left);
      case '[]': {
        const flattened = this.#node(left.span.start, { type: 'flatten', left });
        return { type: 'projection', left: flattened, right: this.#projected(POWER.flatten) };
      }
      case '[?': {
        const condition = this.#expression(0);
        this.#expect(']');
        return { type: 'filter', left, condition, right: this.#projected(POWER.filter) };
      }
      default:
        return { type: 'comparison', operator: type as Comparator, left, right: this.#expression(POWER.comparison) };
    }
  }

  #call(callee: Node): NodeBody {
    if (callee.type !== 'field' || this.#text[callee.span.start] === '"') {
      throw new JmesPathSyntaxError('only the unquoted name of a function can be called', callee.span);
    }
    const args: Node[] = [];
    while (!this.#accept(')')) {
      if (this.#peek().type === 'end') throw this.#unexpected('")"');
      args.push(this.#expression(0));
      // Kyverno does not insist on the comma, here or between the entries of an object.
      this.#accept(',');
    }
    return { type: 'call', name: callee.name, nameSpan: callee.span, args };
  }

  #opensSubscript(): boolean {
    const { type } = this.#peek(1);
    return type === 'number' || type === ':' || (type === '*' && this.#peek(2).type === ']');
  }

  #subscript(left: Node): NodeBody {
    if (this.#accept('*')) {
      this.#expect(']');
      return { type: 'projection', left, right: this.#projected(POWER.star) };
    }
    const from = this.#optionalNumber();
    if (from !== undefined && this.#accept(']')) return { type: 'index', left, index: from };
    this.#expect(':', from === undefined ? 'an index, a slice or "*"' : '"]"');
    const to = this.#optionalNumber();
    const step = this.#accept(':') ? this.#optionalNumber() : undefined;
    this.#expect(']');
    const slice = this.#node(left.span.start, { type: 'slice', left, from, to, step });
    return { type: 'projection', left: slice, right: this.#projected(POWER.star) };
  }

  #optionalNumber(): number | undefined {
    const { value } = this.#peek();
    return this.#accept('number') ? (value as number) : undefined;
  }

  /** What a projection does with each item. */
  #projected(power: number): Node {
    const { type } = this.#peek();
    if (type === '[' || type === '[?') return this.#expression(power);
    return this.#accept('.') ? this.#afterDot(power) : this.#identity();
  }

  #afterDot(power: number): Node {
    const { type } = this.#peek();
    if (type === 'name' || type === 'quoted' || type === '*') return this.#expression(power);
    if (type === '[' || type === '{') return this.#multiSelect();
    throw this.#unexpected('a key after "."');
  }

  #multiSelect(): Node {
    const { type, start } = this.#peek();
    this.#at++;
    if (type === '[') {
      const items = [this.#expression(0)];
      while (this.#accept(',')) items.push(this.#expression(0));
      this.#expect(']', '"," or "]"');
      return this.#node(start, { type: 'list', items });
    }
    const entries: { key: string; value: Node }[] = [];
    do {
      const key = this.#peek().value as string;
      if (!this.#accept('quoted')) this.#expect('name', entries.length > 0 ? 'a key or "}"' : 'a key');
      this.#expect(':');
      entries.push({ key, value: this.#expression(0) });
    } while (this.#accept(',') || !this.#accept('}'));
    return this.#node(start, { type: 'object', entries });
  }

  #identity(): Node {
    const { start } = this.#peek();
    return { type: 'identity', span: { start, end: start } };
  }

  #node(start: number, shape: NodeBody): Node {
    return Object.assign(shape, { span: { start, end: this.#peek(-1).end } });
  }

  #descend(): void {
    if (++this.#depth <= MAX_EXPRESSION_DEPTH) return;
    throw new JmesPathSyntaxError(EXPRESSION_TOO_DEEP, this.#peek());
  }

  #peek(ahead = 0): Token {
    const end = this.#text.length;
    return this.#tokens[this.#at + ahead] ?? { type: 'end', value: null, start: end, end };
  }

  #accept(type: string): boolean {
    const found = this.#peek().type === type;
    if (found) this.#at++;
    return found;
  }

  #expect(type: string, wanted = `"${type}"`): void {
    if (!this.#accept(type)) throw this.#unexpected(wanted);
  }

  #unexpected(wanted: string): JmesPathSyntaxError {
    const token = this.#peek();
    const text = this.#text.slice(token.start, Math.min(token.end, token.start + 40));
    const found = token.type === 'end' ? 'the end' : JSON.stringify(text);
    const inKey = this.#peek(-1).type === 'name' || this.#peek(-1).type === '.';
    const numberFix = inKey ? 'put the key in double quotes' : `write a number in backticks: \`${text}\``;
    const fix = token.type === 'number' ? numberFix : undefined;
    return new JmesPathSyntaxError(`expected ${wanted}, found ${found}`, token, fix);
  }
}
