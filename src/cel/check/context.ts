import { CelCompileError } from '../errors.ts';
import type { Expression, Span } from '../syntax/ast.ts';
import type { Declarations, Variable } from './declarations.ts';
import type { Inference } from './inference.ts';
import type { Overload } from './overload.ts';
import { DYN, formatType, type Type } from './type.ts';

/** What a name or a call turned out to mean. */
export type Reference =
  | { readonly kind: 'local'; readonly slot: number }
  | { readonly kind: 'variable'; readonly variable: Variable }
  | { readonly kind: 'struct'; readonly name: string }
  | {
      readonly kind: 'function';
      readonly name: string;
      /** With the receiver first. */
      readonly args: readonly Expression[];
      readonly overloads: readonly Overload[];
      readonly checksLiterals: boolean;
    };

export interface CheckOptions {
  readonly unchecked: boolean;
  readonly container: string;
  readonly homogeneousLiterals: boolean;
}

/** The state of checking one expression. */
export interface Context {
  readonly declarations: Declarations;
  readonly options: CheckOptions;
  readonly inference: Inference;
  readonly references: Map<Expression, Reference>;
  /** The macro variables in scope, each at the index of its slot. */
  readonly locals: { readonly name: string; readonly type: Type }[];
  /** The parts of each literal that must share a type, to be compared once all is inferred. */
  readonly siblings: (readonly [Span, Type])[][];
  typeOf(node: Expression): Type;
}

/** Throws, unless the fault is to be left for run time. */
export function refuse(context: Context, message: string, span: Span, fix?: string): Type {
  if (context.options.unchecked) return DYN;
  throw new CelCompileError(message, span, fix);
}

export function mismatch(context: Context, span: Span, wanted: Type, actual: Type, fix?: string): Type {
  const [expected, found] = [wanted, actual].map((type) => formatType(context.inference.resolve(type)));
  return refuse(context, `expected type '${expected}' but found '${found}'`, span, fix);
}

export function requireType(context: Context, node: Expression, wanted: Type): void {
  const actual = context.typeOf(node);
  if (!context.inference.fit([actual], [wanted])) mismatch(context, node, wanted, actual);
}

export function undeclared(context: Context, name: string, span: Span, fix?: string): Type {
  return refuse(context, `undeclared reference to '${name}' (in container '${context.options.container}')`, span, fix);
}

/** The full names that a name may stand for, the innermost first. */
export function candidateNames({ options: { container } }: Context, name: string): string[] {
  if (name.startsWith('.')) return [name.slice(1)];
  if (container === '') return [name];
  const parts = container.split('.');
  return [...parts.map((_, dropped) => [...parts.slice(0, parts.length - dropped), name].join('.')), name];
}

export function startsWithLocal(context: Context, dotted: string): boolean {
  const [first] = dotted.split('.', 1);
  return context.locals.some((local) => local.name === first);
}
