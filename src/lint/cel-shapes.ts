import {
  type Call,
  childrenOf,
  type Comprehension,
  type Expression,
  isOptionalChain,
  type Span,
  type StructLiteral,
} from '../cel/syntax/ast.ts';
import { parseIfValid } from '../cel/syntax/parser.ts';
import type { Json } from '../values/json.ts';
import { checkConstant } from './constants.ts';
import type { Findings, FindingPlace } from './findings.ts';
import { HOLE } from './jmespath-shapes.ts';
import type { CelExpression } from './outline/outline.ts';
import { resolvePointer } from './pointers.ts';
import { ANY, canBe, itemsOf, listOf, TEXT, union, resolveField, valuesOf, type Shapes } from './shapes.ts';

type Variables = CelExpression['variables'];

/** Kubernetes uses these words in CEL for the characters that a name cannot hold. A keyword is wrapped in `__`. */
const ESCAPES = new Map(Object.entries({ underscores: '__', dot: '.', dash: '-', slash: '/' }));

const KEEPS_LIST = ['distinct', 'slice', 'reverse', 'sort', 'value'];

export function constantOf(node: Expression | undefined): Json | undefined {
  if (node?.kind !== 'literal') return undefined;
  return ['string', 'boolean', 'number', 'bigint'].includes(typeof node.value) ? (node.value as Json) : undefined;
}

/** Works out the shapes that an expression can have. An optional has the shapes of its value. */
export function expressionShapes(expression: CelExpression, findings?: Findings): Shapes {
  const ast = parseIfValid(expression.text);
  return ast ? new Inference(expression, findings).of(ast, expression.variables) : ANY;
}

class Inference {
  readonly #expression: CelExpression;
  readonly #findings: Findings | undefined;

  constructor(expression: CelExpression, findings: Findings | undefined) {
    this.#expression = expression;
    this.#findings = findings;
  }

  of(node: Expression, variables: Variables): Shapes {
    switch (node.kind) {
      case 'identifier':
        return variables.get(node.name) ?? ANY;
      case 'select':
      case 'has': {
        const start = this.#expression.text.lastIndexOf(node.field, node.end - node.field.length);
        const operand = this.of(node.operand, variables);
        const field = this.#field(
          operand,
          unescapeName(node.field),
          { start, end: start + node.field.length },
          node.kind === 'has' || isOptionalChain(node),
        );
        return node.kind === 'has' ? [{ type: 'boolean' }] : field;
      }
      case 'index': {
        const operand = this.of(node.operand, variables);
        const key = constantOf(node.key);
        this.of(node.key, variables);
        return typeof key === 'string'
          ? this.#field(operand, key, node.key, isOptionalChain(node))
          : union(itemsOf(operand), valuesOf(operand));
      }
      case 'list':
        return listOf(union(...node.items.map(({ value }) => this.of(value, variables))));
      case 'call':
        return this.#call(node, variables);
      case 'comprehension':
        return this.#comprehension(node, variables);
      case 'struct':
        this.#struct(node, variables);
        return ANY;
      default:
        for (const child of childrenOf(node)) this.of(child, variables);
        return node.kind === 'literal' && node.value === null ? [] : ANY;
    }
  }

  #field(shapes: Shapes, name: string, span: Span, guarded: boolean): Shapes {
    const listFix = `reach the items with all, exists or map, as in .all(item, item.${name} …)`;
    return resolveField(shapes, { name, place: this.#place(span), guarded, listFix, inCel: true }, this.#findings);
  }

  #call({ name, target, args }: Call, variables: Variables): Shapes {
    const receiver = target ? this.of(target, variables) : ANY;
    const [first = ANY, second = ANY, third = ANY] = args.map((arg) => this.of(arg, variables));
    const [left, right] = args;
    if (name === '_==_' || name === '_!=_') {
      this.#constant(first, right);
      this.#constant(second, left);
    } else if (name === '@in' && left && right) {
      const key = constantOf(left);
      if (right.kind === 'list') for (const { value } of right.items) this.#constant(first, value);
      else if (typeof key === 'string' && !canBe(second, 'array')) this.#field(second, key, left, true);
      else this.#constant(itemsOf(second), left);
    }
    if (name === '_?_:_') return union(second, third);
    if (name === '_+_') return union(first, second);
    if (name === 'dyn') return first;
    if (name === 'orValue' || name === 'or') return isEmptyOrScalar(left) ? receiver : union(receiver, first);
    if (name === 'first' || name === 'last') return itemsOf(receiver);
    return KEEPS_LIST.includes(name) ? receiver : ANY;
  }

  #comprehension({ macro, range, variables: names, filter, body }: Comprehension, outer: Variables): Shapes {
    const over = this.of(range, outer);
    const keys = over.some((schema) => canBe([schema], 'object')) ? [TEXT] : [];
    let bound = names.length === 2 ? [ANY, union(itemsOf(over), valuesOf(over))] : [union(itemsOf(over), keys)];
    if (macro === 'bind' || macro.startsWith('opt')) bound = [over];
    const variables = new Map([...outer, ...names.map((name, index) => [name, bound[index] ?? ANY] as const)]);
    if (filter) this.of(filter, variables);
    const result = this.of(body, variables);
    if (macro === 'filter' || macro === 'sortBy') return listOf(bound[0] ?? ANY);
    if (macro === 'map' || macro === 'transformList') return listOf(result);
    return macro === 'bind' || macro.startsWith('opt') ? result : ANY;
  }

  #struct(node: StructLiteral, variables: Variables): void {
    const shapes = this.#structType(node);
    for (const { name, value, at } of node.fields) {
      this.of(value, variables);
      this.#constant(this.#field(shapes, unescapeName(name), at, false), value);
      if (node.name !== 'JSONPatch' || (name !== 'path' && name !== 'from')) continue;
      const pointer = knownText(value);
      resolvePointer(
        this.#subject,
        pointer,
        this.#expression,
        this.#expression.text.indexOf(pointer, value.start),
        this.#findings,
      );
    }
  }

  /** `Object.spec.containers` is the type of an item of that list. */
  #structType({ name, start }: StructLiteral): Shapes {
    const [root, ...steps] = name.split('.');
    if (root !== 'Object') return ANY;
    let end = start + root.length;
    return steps.reduce((parent, step) => {
      const field = this.#field(parent, unescapeName(step), { start: end + 1, end: (end += step.length + 1) }, false);
      return union(
        itemsOf(field),
        field.filter(({ type }) => type !== 'array'),
      );
    }, this.#subject);
  }

  get #subject(): Shapes {
    return this.#expression.variables.get('object') ?? ANY;
  }

  #constant(shapes: Shapes, node: Expression | undefined): void {
    const value = constantOf(node);
    if (node && value !== undefined) checkConstant(shapes, value, this.#place(node), this.#findings);
  }

  #place({ start, end }: Span): FindingPlace {
    const { path, offset } = this.#expression;
    return { path, span: { start: offset + start, end: offset + end } };
  }
}

function isEmptyOrScalar(node: Expression | undefined): boolean {
  return !node || (node.kind !== 'identifier' && childrenOf(node).length === 0);
}

function unescapeName(name: string): string {
  return name.replace(/__([a-z]+)__/g, (_, word: string) => ESCAPES.get(word) ?? word);
}

/** Gives a text that is joined from parts, with a hole for each that is computed. */
function knownText(node: Expression): string {
  if (node.kind === 'call' && node.name === '_+_') return node.args.map(knownText).join('');
  return String(constantOf(node) ?? HOLE);
}
