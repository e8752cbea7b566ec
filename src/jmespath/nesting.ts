import { MAX_VALUE_DEPTH } from '../values/json/size.ts';
import { childrenOf, type Node } from './ast.ts';
import { JmesPathSyntaxError } from './errors.ts';

export const MAX_EXPRESSION_DEPTH = 500;
export const EXPRESSION_TOO_DEEP = `the expression is nested deeper than the limit of ${MAX_EXPRESSION_DEPTH}`;

/** The levels of a tree. A chain of operators in brackets can start another chain, so the parser's count is not enough. */
export function heightOf(node: Node, depth = 1): number {
  if (depth > MAX_EXPRESSION_DEPTH) throw new JmesPathSyntaxError(EXPRESSION_TOO_DEEP, node.span);
  return childrenOf(node).reduce((most, child) => Math.max(most, heightOf(child, depth + 1)), depth);
}

/** Refuses an expression that could wrap its input so often that to compare or print the result overflows the stack. */
export function checkWrapping(root: Node): void {
  if (levelsAddedBy(root) <= MAX_VALUE_DEPTH) return;
  const message = `the expression can build a value that is nested deeper than the limit of ${MAX_VALUE_DEPTH} levels`;
  throw new JmesPathSyntaxError(message, root.span);
}

function levelsAddedBy(node: Node): number {
  switch (node.type) {
    case 'child':
    case 'pipe':
      return levelsAddedBy(node.left) + levelsAddedBy(node.right);
    case 'projection':
    case 'valueProjection':
    case 'filter':
      return levelsAddedBy(node.left) + levelsAddedBy(node.right) + 1;
    case 'list':
    case 'object':
      return mostAddedBy(childrenOf(node)) + 1;
    case 'call': {
      // As in `map(&[@], items)`, a reference works on what the other arguments give.
      const references = node.args.filter(({ type }) => type === 'reference');
      return mostAddedBy(references) + mostAddedBy(node.args.filter(({ type }) => type !== 'reference')) + 1;
    }
    default:
      return mostAddedBy(childrenOf(node));
  }
}

function mostAddedBy(nodes: readonly Node[]): number {
  return nodes.reduce((most, node) => Math.max(most, levelsAddedBy(node)), 0);
}
