import type { Comprehension } from '../syntax/ast.ts';
import { type CheckerContext, mismatch, refuse, requireType } from './context.ts';
import { BOOL, DYN, formatType, INT, namedType, parameterOf, type Type } from './type.ts';

export function checkComprehension(context: CheckerContext, node: Comprehension): Type {
  const range = context.typeOf(node.range);
  const types = variableTypes(context, node, range);
  const slot = context.locals.length;
  context.references.set(node, { kind: 'local', slot });
  context.locals.push(...node.variables.map((name, at) => ({ name, type: types[at] ?? DYN })));
  if (node.filter) requireType(context, node.filter, BOOL);
  const result = resultType(context, node, types[0] ?? DYN);
  context.locals.length = slot;
  return result;
}

function variableTypes(context: CheckerContext, node: Comprehension, range: Type): readonly Type[] {
  if (node.macro === 'bind') return [range];
  if (range.name === 'dyn' || (range.variable && context.inference.fit([DYN], [range]))) return [];
  if (node.macro === 'optMap' || node.macro === 'optFlatMap') {
    if (range.name === 'optional_type') return range.parameters;
    return [mismatch(context, node.range, namedType('optional_type', DYN), range)];
  }
  if (range.name === 'list') return node.variables.length === 2 ? [INT, parameterOf(range, 0)] : range.parameters;
  if (range.name === 'map' && node.macro !== 'sortBy') return range.parameters;
  const message = `expression of type '${formatType(range)}' cannot be range of a comprehension (must be list, map, or dynamic)`;
  return [refuse(message, node.range, range.name === 'optional_type' ? 'add .orValue([])' : undefined)];
}

function resultType(context: CheckerContext, { macro, body }: Comprehension, first: Type): Type {
  const bodyOfKind = (wanted: Type): Type => {
    const type = context.typeOf(body);
    if (type.name === wanted.name) return type;
    return context.inference.fit([type], [wanted]) ? wanted : mismatch(context, body, wanted, type);
  };
  switch (macro) {
    case 'all':
    case 'exists':
    case 'existsOne':
      return bodyOfKind(BOOL);
    case 'filter':
      bodyOfKind(BOOL);
      return namedType('list', first);
    case 'sortBy':
      context.typeOf(body);
      return namedType('list', first);
    case 'map':
    case 'transformList':
      return namedType('list', context.typeOf(body));
    case 'transformMap':
      return namedType('map', first, context.typeOf(body));
    case 'transformMapEntry':
      return bodyOfKind(namedType('map', DYN, DYN));
    case 'optMap':
      return namedType('optional_type', context.typeOf(body));
    case 'optFlatMap':
      return bodyOfKind(namedType('optional_type', DYN));
    case 'bind':
      return context.typeOf(body);
  }
}
