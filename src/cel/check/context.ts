import { CelCompileError } from '../errors.ts';
import type { Expression, Span } from '../syntax/ast.ts';
import type { Declarations, Variable } from './declarations.ts';
import type { Inference } from './inference.ts';
import type { Overload } from './overload.ts';
import { formatType, type Type } from './type.ts';

/** What a name or a call turned out to mean. */
export type Reference =
  | { readonly kind: 'local'; readonly slot: number }
  | { readonly kind: 'variable'; readonly variable: Variable }
  | {
      readonly kind: 'function';
      readonly name: string;
      /** The arguments start with the receiver, if there is one. */
      readonly args: readonly Expression[];
      readonly overloads: readonly Overload[];
      readonly checksLiterals: boolean;
    };

/** The state of checking one expression. */
export interface CheckerContext {
  readonly declarations: Declarations;
  readonly inference: Inference;
  readonly references: Map<Expression, Reference>;
  /** The macro variables in scope, each at the index of its slot. */
  readonly locals: { readonly name: string; readonly type: Type }[];
  /** The parts of each literal that must share a type, to be compared once all is inferred. */
  readonly siblings: (readonly [Span, Type])[][];
  typeOf(node: Expression): Type;
}

export function refuse(message: string, span: Span, fix?: string): never {
  throw new CelCompileError(message, span, fix);
}

export function mismatch(context: CheckerContext, span: Span, wanted: Type, actual: Type, fix?: string): Type {
  const [expected, found] = [wanted, actual].map((type) => formatType(context.inference.resolve(type)));
  return refuse(`expected type '${expected}' but found '${found}'`, span, fix);
}

export function requireType(context: CheckerContext, node: Expression, wanted: Type): void {
  const actual = context.typeOf(node);
  if (!context.inference.fit([actual], [wanted])) mismatch(context, node, wanted, actual);
}

export function undeclared(name: string, span: Span, fix?: string): Type {
  return refuse(`undeclared reference to '${name}' (in container '')`, span, fix);
}

/** A leading dot says that a name is not that of a macro's variable. */
export function withoutLeadingDot(name: string): string {
  return name.startsWith('.') ? name.slice(1) : name;
}

export function startsWithLocal(context: CheckerContext, dotted: string): boolean {
  const [first] = dotted.split('.', 1);
  return context.locals.some((local) => local.name === first);
}
