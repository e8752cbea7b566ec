// This folder is the second stage of compiling CEL. It finds what each name and call refers to and infers a type for
// each node, so that `1 + 'a'` is refused when its policy is loaded.
import { didYouMean } from '../../values/text/nearest.ts';
import { dottedName, type Expression, type Has, type Identifier, type Index, type Select } from '../syntax/ast.ts';
import { checkCall } from './calls.ts';
import { checkComprehension } from './comprehensions.ts';
import {
  type CheckerContext,
  type Reference,
  refuse,
  startsWithLocal,
  undeclared,
  withoutLeadingDot,
} from './context.ts';
import { type Declarations, typeOfConstant } from './declarations.ts';
import { Inference } from './inference.ts';
import { checkHomogeneity, checkList, checkMap, checkStruct, fieldType } from './literals.ts';
import { BOOL, DYN, formatType, INT, namedType, parameterOf, type Type } from './type.ts';

export interface Checked {
  readonly type: Type;
  readonly references: ReadonlyMap<Expression, Reference>;
  readonly variables: ReadonlySet<string>;
}

/** Resolves names and overloads, and infers types. Throws a CelCompileError for the first fault. */
export function check(root: Expression, declarations: Declarations, homogeneousLiterals: boolean): Checked {
  const inference = new Inference();
  const references = new Map<Expression, Reference>();
  const typeOf = (node: Expression): Type => inference.resolve(checkNode(context, node));
  const context: CheckerContext = { declarations, inference, references, locals: [], siblings: [], typeOf };
  const type = inference.resolve(typeOf(root), DYN);
  if (homogeneousLiterals) checkHomogeneity(context);
  const variables = new Set<string>();
  for (const reference of references.values()) {
    if (reference.kind === 'variable') variables.add(reference.variable.name);
  }
  return { type, references, variables };
}

function checkNode(context: CheckerContext, node: Expression): Type {
  switch (node.kind) {
    case 'literal':
      return typeOfConstant(node.value);
    case 'identifier':
      return checkIdentifier(context, node);
    case 'select':
      return declaredVariable(context, node) ?? checkSelect(context, node);
    case 'has':
      checkSelect(context, node);
      return BOOL;
    case 'index':
      return checkIndex(context, node);
    case 'call':
      return checkCall(context, node);
    case 'list':
      return checkList(context, node);
    case 'map':
      return checkMap(context, node);
    case 'struct':
      return checkStruct(context, node);
    case 'comprehension':
      return checkComprehension(context, node);
  }
}

function checkIdentifier(context: CheckerContext, node: Identifier): Type {
  const slot = context.locals.findLastIndex((local) => local.name === node.name);
  const local = context.locals[slot];
  if (local) context.references.set(node, { kind: 'local', slot });
  const type = local?.type ?? declaredVariable(context, node);
  if (type) return type;
  const names = [...context.locals.map(({ name }) => name), ...context.declarations.variableNames()];
  return undeclared(node.name, node, didYouMean(node.name, names));
}

function declaredVariable(context: CheckerContext, node: Expression): Type | undefined {
  const dotted = dottedName(node);
  if (dotted === undefined || startsWithLocal(context, dotted)) return undefined;
  const variable = context.declarations.variable(withoutLeadingDot(dotted));
  if (variable) context.references.set(node, { kind: 'variable', variable });
  return variable?.type;
}

/** Reading from an optional gives an optional. */
function throughOptional(operand: Type, optional: boolean, read: (type: Type) => Type): Type {
  const wrapped = operand.name === 'optional_type';
  const type = read(wrapped ? parameterOf(operand, 0) : operand);
  return wrapped || optional ? namedType('optional_type', type) : type;
}

function checkSelect(context: CheckerContext, node: Select | Has): Type {
  return throughOptional(context.typeOf(node.operand), node.kind === 'select' && node.optional, (type) => {
    if (type.name === 'map') return parameterOf(type, 1);
    if (type.name === 'dyn' || (type.variable && context.inference.fit([DYN], [type]))) return DYN;
    const end = node.kind === 'has' ? node.end - 1 : node.end;
    const span = { start: end - node.field.length, end };
    return (
      fieldType(context, type, node.field, span) ??
      refuse(`type '${formatType(type)}' does not support field selection`, span)
    );
  });
}

function checkIndex(context: CheckerContext, node: Index): Type {
  const operand = context.typeOf(node.operand);
  const key = context.typeOf(node.key);
  return throughOptional(operand, node.optional, (type) => {
    if (type.name === 'dyn' || type.variable) return DYN;
    if (type.name === 'list' && context.inference.fit([key], [INT])) return parameterOf(type, 0);
    if (type.name === 'map' && context.inference.fit([key], [parameterOf(type, 0)])) return parameterOf(type, 1);
    const name = node.optional ? '_[?_]' : '_[_]';
    const applied = `(${formatType(operand)}, ${formatType(key)})`;
    return refuse(`found no matching overload for '${name}' applied to '${applied}'`, node);
  });
}
