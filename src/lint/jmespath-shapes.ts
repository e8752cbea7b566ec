import { childrenOf, type Node, type NodeOf } from '../jmespath/ast.ts';
import { JmesPathSyntaxError } from '../jmespath/errors.ts';
import { parseJmesPath } from '../jmespath/parser.ts';
import { typeOf } from '../kube/schema-faults.ts';
import { didYouMean } from '../values/text/nearest.ts';
import { checkConstant } from './constants.ts';
import type { Findings, FindingPlace } from './findings.ts';
import type { OutlinedQuery } from './outline/outline.ts';
import {
  abridge,
  ANY,
  canBe,
  describe,
  fieldNames,
  fieldOf,
  itemsOf,
  listOf,
  union,
  resolveField,
  valuesOf,
  type Shapes,
} from './shapes.ts';

/** The title of the record whose fields are a rule's variables. */
export const VARIABLES = 'the variables';

/** Stands in for a nested `{{ }}`. A name that holds it is only known at run time. */
export const HOLE = '_____';

const PASSES_LIST = ['sort_by', 'reverse', 'sort'];
const PICKS_ITEM = ['min_by', 'max_by'];

/** Gives undefined for bad syntax, which the compiler reports. */
export function parseQueryIfValid(text: string): Node | undefined {
  try {
    return parseJmesPath(text);
  } catch (error) {
    if (error instanceof JmesPathSyntaxError) return undefined;
    throw error;
  }
}

/** Works out the shapes that a query's result can have. */
export function queryShapes(query: OutlinedQuery, findings?: Findings): Shapes {
  const ast = parseQueryIfValid(query.text);
  return ast ? new Inference(query, findings).of(ast, query.root, false) : ANY;
}

class Inference {
  readonly #query: OutlinedQuery;
  readonly #findings: Findings | undefined;

  constructor(query: OutlinedQuery, findings: Findings | undefined) {
    this.#query = query;
    this.#findings = findings;
  }

  of(node: Node, current: Shapes, guarded: boolean): Shapes {
    const of = (child: Node, on = current): Shapes => this.of(child, on, guarded);
    switch (node.type) {
      case 'identity':
        return current;
      case 'current':
        // In a pattern or patch, `@` is the field that it stands at.
        return current[0]?.title === VARIABLES ? ANY : current;
      case 'literal':
        return node.value === null || (Array.isArray(node.value) && node.value.length === 0)
          ? []
          : [{ type: typeOf(node.value) }];
      case 'field':
        return this.#field(node, current, guarded);
      case 'child':
      case 'pipe':
        return of(node.right, of(node.left));
      case 'index':
        return this.#items(node, of(node.left));
      case 'slice':
        return of(node.left);
      case 'flatten': {
        const items = this.#items(node, of(node.left));
        return listOf(
          union(
            items.filter(({ type }) => type !== 'array'),
            itemsOf(items),
          ),
        );
      }
      case 'projection':
        return listOf(of(node.right, this.#items(node, of(node.left))));
      case 'valueProjection':
        return listOf(of(node.right, valuesOf(of(node.left))));
      case 'filter': {
        const items = this.#items(node, of(node.left));
        this.of(node.condition, items, true);
        return listOf(of(node.right, items));
      }
      case 'or':
        return union(this.of(node.left, current, true), this.of(node.right, current, true));
      case 'comparison':
        this.#compare(of(node.left), node.right);
        this.#compare(of(node.right), node.left);
        return [{ type: 'boolean' }];
      case 'list':
        return listOf(union(...node.items.map((item) => of(item))));
      case 'call':
        return this.#call(node, current, guarded);
      default:
        for (const child of childrenOf(node)) of(child);
        return ANY;
    }
  }

  #field(node: NodeOf<'field'>, current: Shapes, guarded: boolean): Shapes {
    const { name } = node;
    if (name.includes(HOLE)) return ANY;
    const place = this.#place(node);
    const found = fieldOf(current, name);
    const names = fieldNames(current);
    if (current.length === 0 || names.includes(name)) return found;
    if (found.length === 0 && ['true', 'false', 'null', ''].includes(name)) {
      const fix = name ? `write the constant as \`${name}\`` : "write the empty string as ''";
      this.#findings?.warn('unknown-field', place, `"${name}" is read as the name of a field`, fix);
    } else if (current[0]?.title === VARIABLES) {
      const fix = didYouMean(name, names) ?? `add it to the rule's context, or use one of ${abridge(names)}`;
      this.#findings?.error('undefined-variable', place, `undefined variable "${name}"`, fix);
    } else {
      resolveField(
        current,
        { name, place, guarded, listFix: `write [].${name} for every item, or [0].${name} for the first` },
        this.#findings,
      );
    }
    return found;
  }

  #items(node: Node, list: Shapes): Shapes {
    if (!canBe(list, 'array')) {
      this.#findings?.error(
        'wrong-type',
        this.#place(node),
        `${describe(list)} is used as a list, which gives null`,
        'remove the brackets',
      );
    }
    return itemsOf(list);
  }

  #compare(shapes: Shapes, other: Node): void {
    if (other.type !== 'literal' || (typeof other.value === 'string' && other.value.includes(HOLE))) return;
    checkConstant(shapes, other.value, this.#place(other), this.#findings);
  }

  #call({ name, args }: NodeOf<'call'>, current: Shapes, guarded: boolean): Shapes {
    const values = args
      .filter(({ type }) => type !== 'reference')
      .map((arg) => this.of(arg, current, guarded || name === 'not_null'));
    const [first = ANY] = values;
    const [mapped] = args.flatMap((arg) =>
      arg.type === 'reference' ? [this.of(arg.operand, itemsOf(first), true)] : [],
    );
    if (name === 'map' && mapped) return listOf(mapped);
    if (name === 'not_null') return union(...values);
    if (name === 'values') return listOf(valuesOf(first));
    if (PICKS_ITEM.includes(name)) return itemsOf(first);
    return PASSES_LIST.includes(name) ? first : ANY;
  }

  #place({ span }: Node): FindingPlace {
    const { path, onKey, offset } = this.#query;
    return { path, onKey, span: { start: offset + span.start, end: offset + span.end } };
  }
}
