import type { Span } from '../../values/text-error.ts';
import type { Value } from '../values/value.ts';

export type { Span };

export interface Literal extends Span {
  readonly kind: 'literal';
  readonly value: Value;
}

/** A name written with a leading dot keeps it. */
export interface Identifier extends Span {
  readonly kind: 'identifier';
  readonly name: string;
}

/** `operand.field`, or `operand.?field` when optional. */
export interface Select extends Span {
  readonly kind: 'select';
  readonly operand: Expression;
  readonly field: string;
  readonly optional: boolean;
}

/** `operand[key]`, or `operand[?key]` when optional. */
export interface Index extends Span {
  readonly kind: 'index';
  readonly operand: Expression;
  readonly key: Expression;
  readonly optional: boolean;
}

/** `has(operand.field)`. */
export interface Has extends Span {
  readonly kind: 'has';
  readonly operand: Expression;
  readonly field: string;
}

/** A function, a method or an operator, named as CEL names it: `_+_`, `!_`, `_&&_`, `_?_:_`, `@in`. */
export interface Call extends Span {
  readonly kind: 'call';
  readonly name: string;
  /** What precedes the dot: a receiver, or a namespace such as `math`. */
  readonly target?: Expression;
  readonly args: readonly Expression[];
  /** This is the position of the name or the operator in the source. */
  readonly at: Span;
}

export interface Item {
  readonly value: Expression;
  readonly optional: boolean;
}

export interface ListLiteral extends Span {
  readonly kind: 'list';
  readonly items: readonly Item[];
}

export interface MapLiteral extends Span {
  readonly kind: 'map';
  readonly entries: readonly (Item & { readonly key: Expression })[];
}

export interface StructLiteral extends Span {
  readonly kind: 'struct';
  readonly name: string;
  readonly fields: readonly (Item & { readonly name: string; readonly at: Span })[];
}

export type Macro =
  | 'all'
  | 'exists'
  | 'existsOne'
  | 'filter'
  | 'map'
  | 'sortBy'
  | 'transformList'
  | 'transformMap'
  | 'transformMapEntry'
  | 'optMap'
  | 'optFlatMap'
  | 'bind';

/** A macro that names variables: `range.macro(variables..., [filter,] body)`, or `cel.bind(variable, range, body)`. */
export interface Comprehension extends Span {
  readonly kind: 'comprehension';
  readonly macro: Macro;
  readonly range: Expression;
  readonly variables: readonly string[];
  readonly filter?: Expression;
  readonly body: Expression;
}

export type Expression =
  | Literal
  | Identifier
  | Select
  | Index
  | Has
  | Call
  | ListLiteral
  | MapLiteral
  | StructLiteral
  | Comprehension;

/** The direct parts of an expression, in the order in which they are written. */
export function childrenOf(node: Expression): readonly Expression[] {
  switch (node.kind) {
    case 'literal':
    case 'identifier':
      return [];
    case 'select':
    case 'has':
      return [node.operand];
    case 'index':
      return [node.operand, node.key];
    case 'call':
      return node.target ? [node.target, ...node.args] : node.args;
    case 'list':
      return node.items.map((item) => item.value);
    case 'map':
      return node.entries.flatMap((entry) => [entry.key, entry.value]);
    case 'struct':
      return node.fields.map((field) => field.value);
    case 'comprehension':
      return node.filter ? [node.range, node.filter, node.body] : [node.range, node.body];
  }
}

/** An expression and all that lies within it, parents first. */
export function nodesOf(node: Expression): Expression[] {
  return [node, ...childrenOf(node).flatMap(nodesOf)];
}

/** `a.b.c` as text, if the expression is only names and dots. */
export function dottedName(node: Expression): string | undefined {
  if (node.kind === 'identifier') return node.name;
  if (node.kind !== 'select' || node.optional) return undefined;
  const prefix = dottedName(node.operand);
  return prefix && `${prefix}.${node.field}`;
}

/** Whether some step of a chain of selections is optional, as in `a.?b.c`. */
export function isOptionalChain(node: Expression): boolean {
  return (node.kind === 'select' || node.kind === 'index') && (node.optional || isOptionalChain(node.operand));
}
