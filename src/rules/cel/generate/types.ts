// Works out which types of resource a CEL policy may write, for the rights that it needs. The answer may be too
// wide but is never too narrow: wherever a type is not written out, it is "any type".
import { childrenOf, type Expression, parseIfValid } from '../../../cel/index.ts';
import type { NamedExpression } from '../../../policy/types.ts';
import type { Right } from '../../../runtime/work.ts';
import { isObject, type Json } from '../../../values/json.ts';

export type WrittenType = Pick<Right, 'apiVersion' | 'kind' | 'resource' | 'namespace'>;

/** The types of the resources in a value, which is one resource, a list of them or a list of such lists. */
type Types = readonly (WrittenType & { readonly isList?: boolean })[];

type Locals = ReadonlyMap<string, Types>;

const ANY: Types = [{}];
const MAX_TYPES = 64;

export class WrittenTypes {
  readonly #found: WrittenType[] = [];
  readonly #variables = new Map<string, Types>();

  /** A variable may call `generator.Apply` too. */
  constructor(variables: readonly NamedExpression[] = []) {
    const last = new Map(variables.map((variable) => [variable.name, variable]));
    for (const variable of variables) {
      const types = this.addExpression(variable.expression);
      // Where a name is declared twice, even the variables in between read the later value.
      if (last.get(variable.name) === variable) this.#variables.set(variable.name, types);
    }
  }

  get all(): WrittenType[] {
    return [
      ...distinct(
        this.#found.map(({ apiVersion, kind, resource, namespace }) => ({ apiVersion, kind, resource, namespace })),
      ),
    ];
  }

  /** Notes what an expression applies, and gives the types of its value. */
  addExpression(source: string): Types {
    const tree = parseIfValid(source);
    return tree ? this.#visit(tree, new Map()) : [];
  }

  /** Notes one document of a template. */
  addDocument(document: Json): void {
    const literal = (value: Json | undefined): string | undefined =>
      typeof value === 'string' && !value.includes('((') ? value : undefined;
    const { apiVersion, kind, metadata, items } = isObject(document) ? document : {};
    const namespace = isObject(metadata) ? literal(metadata.namespace) : undefined;
    this.#found.push(items === undefined ? { apiVersion: literal(apiVersion), kind: literal(kind), namespace } : {});
  }

  #visit(node: Expression, locals: Locals): Types {
    if (node.kind === 'comprehension') {
      const range = this.#visit(node.range, locals);
      // With two variables, a loop over one resource would bind the values of its fields.
      const isPlain = node.variables.length === 1;
      const inner = new Map([...locals, ...node.variables.map((name) => [name, isPlain ? range : ANY] as const)]);
      if (node.filter) this.#visit(node.filter, inner);
      const body = this.#visit(node.body, inner);
      if (node.macro === 'filter' || node.macro === 'sortBy') return range;
      return ['map', 'transformList', 'bind'].includes(node.macro) ? body : ANY;
    }
    if (node.kind === 'identifier') {
      // The library was put in a variable, so its calls could be anywhere.
      if (isName(node, 'generator', locals)) this.#found.push({});
      return locals.get(node.name) ?? ANY;
    }
    if (node.kind === 'call') return this.#visitCall(node, locals);
    const parts = childrenOf(node).map((child) => this.#visit(child, locals));
    if (node.kind === 'list') return distinct(parts.flat());
    if (node.kind === 'map') return typeOfLiteral(node);
    if (node.kind === 'index') return typeof literalOf(node.key) === 'number' ? parts[0]! : ANY;
    if (node.kind !== 'select') return ANY;
    if (isName(node.operand, 'variables', locals)) return this.#variables.get(node.field) ?? ANY;
    return node.field === 'items' ? itemsOf(parts[0]!) : ANY;
  }

  #visitCall(node: Extract<Expression, { kind: 'call' }>, locals: Locals): Types {
    const { target, args } = node;
    const name = node.name.toLowerCase();
    const isApply = target !== undefined && isName(target, 'generator', locals);
    const receiver = target && !isApply ? this.#visit(target, locals) : [];
    const parts = args.map((each) => this.#visit(each, locals));
    if (isApply) {
      const namespace = args.length > 1 ? textOf(args[0]) : undefined;
      this.#found.push(...(parts.at(-1) ?? []).map((type) => ({ ...type, namespace })));
      return ANY;
    }
    if (target && isName(target, 'resource', locals) && (name === 'get' || name === 'list')) {
      const [first, second] = args;
      const isKind = first?.kind === 'call' && first.name.toLowerCase() === 'togvr';
      const type = isKind
        ? { apiVersion: textOf(first.args[0]), kind: textOf(first.args[1]) }
        : { apiVersion: textOf(first), resource: textOf(second) };
      return type.apiVersion && !type.resource?.includes('/') ? [{ ...type, isList: name === 'list' }] : ANY;
    }
    if (name === '_?_:_') return distinct(parts.slice(1).flat());
    return ['dyn', '_+_', 'flatten'].includes(name) ? distinct([...receiver, ...parts.flat()]) : ANY;
  }
}

/** The items of a list that was looked up are of its type. The `items` of any other resource may be anything. */
function itemsOf(types: Types): Types {
  return types.map(({ isList, ...type }) => (isList ? type : {}));
}

function typeOfLiteral({ entries }: Extract<Expression, { kind: 'map' }>): Types {
  const keys = entries.map(({ key }) => textOf(key));
  const isPlain = !keys.includes(undefined) && !keys.includes('items') && new Set(keys).size === keys.length;
  const field = (name: string): string | undefined => textOf(entries[keys.indexOf(name)]?.value);
  return isPlain && field('apiVersion') ? [{ apiVersion: field('apiVersion'), kind: field('kind') }] : ANY;
}

function isName(node: Expression, name: string, locals: Locals): boolean {
  return node.kind === 'identifier' && (node.name === `.${name}` || (node.name === name && !locals.has(name)));
}

function literalOf(node: Expression | undefined): unknown {
  if (node?.kind === 'call' && node.name === 'dyn' && !node.target) return literalOf(node.args[0]);
  return node?.kind === 'literal' ? node.value : undefined;
}

function textOf(node: Expression | undefined): string | undefined {
  const value = literalOf(node);
  return typeof value === 'string' ? value : undefined;
}

function distinct(types: Types): Types {
  const all = [...new Map(types.map((type) => [JSON.stringify(type), type])).values()];
  return all.length > MAX_TYPES ? ANY : all;
}
