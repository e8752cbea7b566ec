import type { Span } from '../values/text-error.ts';
import type { Json } from '../values/json.ts';

export type Comparator = '==' | '!=' | '<' | '<=' | '>' | '>=';

export type NodeBody =
  /** `@` is `current`. `identity` is the same value where the text leaves it unsaid, as after `a[*]`. */
  | { readonly type: 'current' | 'identity' }
  | { readonly type: 'literal'; readonly value: Json }
  | { readonly type: 'field'; readonly name: string }
  | { readonly type: 'index'; readonly left: Node; readonly index: number }
  | {
      readonly type: 'slice';
      readonly left: Node;
      readonly from: number | undefined;
      readonly to: number | undefined;
      readonly step: number | undefined;
    }
  | { readonly type: 'flatten'; readonly left: Node }
  /** `left.right`, `left | right`, `left || right` and `left && right`. */
  | { readonly type: 'child' | 'pipe' | 'or' | 'and'; readonly left: Node; readonly right: Node }
  /** `right` of each item of a list (`left[*].right`, and after a slice or flatten) or of a map (`left.*.right`). */
  | { readonly type: 'projection' | 'valueProjection'; readonly left: Node; readonly right: Node }
  | { readonly type: 'filter'; readonly left: Node; readonly condition: Node; readonly right: Node }
  | { readonly type: 'comparison'; readonly operator: Comparator; readonly left: Node; readonly right: Node }
  /** `!operand` and `&operand`. */
  | { readonly type: 'not' | 'reference'; readonly operand: Node }
  | { readonly type: 'list'; readonly items: readonly Node[] }
  | { readonly type: 'object'; readonly entries: readonly { readonly key: string; readonly value: Node }[] }
  | { readonly type: 'call'; readonly name: string; readonly nameSpan: Span; readonly args: readonly Node[] };

export type Node = NodeBody & { readonly span: Span };

export type NodeOf<Type extends Node['type']> = Node & { readonly type: Type };

/** Gives the children in the order in which they are written. */
export function childrenOf(node: Node): readonly Node[] {
  if (node.type === 'filter') return [node.left, node.condition, node.right];
  if (node.type === 'list') return node.items;
  if (node.type === 'object') return node.entries.map(({ value }) => value);
  if (node.type === 'call') return node.args;
  if ('operand' in node) return [node.operand];
  if ('right' in node) return [node.left, node.right];
  return 'left' in node ? [node.left] : [];
}

/** The names of an expression that is only `a.b.c`. */
export function fieldChain(node: Node): string[] | undefined {
  if (node.type === 'field') return [node.name];
  if (node.type !== 'child') return undefined;
  const right = fieldChain(node.right);
  return right && fieldChain(node.left)?.concat(right);
}
