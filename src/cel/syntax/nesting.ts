import { MAX_VALUE_DEPTH } from '../../values/json/size.ts';
import { CelCompileError } from '../errors.ts';
import { childrenOf, type Expression, type Span } from './ast.ts';

/** This is cel-go's limit. */
export const MAX_EXPRESSION_DEPTH = 250;

const WRAPPING_CALLS = new Set(['of', 'ofNonZeroValue']);

/** For each variable of a macro that is in scope, the levels that its value may have gained. */
type Locals = Map<string, number | undefined>;

export function heightOf(node: Expression, depth = 0): number {
  if (depth > MAX_EXPRESSION_DEPTH) throw tooDeep(node);
  return childrenOf(node).reduce((most, child) => Math.max(most, heightOf(child, depth + 1)), depth);
}

export function tooDeep(span: Span): CelCompileError {
  return new CelCompileError(`the expression is nested deeper than the limit of ${MAX_EXPRESSION_DEPTH} levels`, span);
}

/** Macros let a shallow expression wrap a value so often that to compare or print it would overflow the stack. */
export function checkWrapping(root: Expression): void {
  if (levelsAddedBy(root, new Map()) <= MAX_VALUE_DEPTH) return;
  const message = `the expression can build a value that is nested deeper than the limit of ${MAX_VALUE_DEPTH} levels`;
  throw new CelCompileError(message, root);
}

function levelsAddedBy(node: Expression, locals: Locals): number {
  if (node.kind === 'identifier') return locals.get(node.name) ?? 0;
  if (node.kind === 'comprehension') {
    const range = levelsAddedBy(node.range, locals);
    const hidden = node.variables.map((name) => locals.get(name));
    for (const name of node.variables) locals.set(name, range);
    const body = Math.max(levelsAddedBy(node.body, locals), node.filter ? levelsAddedBy(node.filter, locals) : 0);
    node.variables.forEach((name, at) => locals.set(name, hidden[at]));
    return Math.max(range, body) + 1;
  }
  const wraps = node.kind === 'call' ? WRAPPING_CALLS.has(node.name) : ['list', 'map', 'struct'].includes(node.kind);
  return childrenOf(node).reduce((most, child) => Math.max(most, levelsAddedBy(child, locals)), 0) + Number(wraps);
}
