import { didYouMean } from '../../values/text/nearest.ts';
import type { Item, ListLiteral, MapLiteral, Span, StructLiteral } from '../syntax/ast.ts';
import { type CheckerContext, mismatch, refuse, undeclared, withoutLeadingDot } from './context.ts';
import { freshVariable, mostGeneral, sameType } from './inference.ts';
import { DYN, formatType, namedType, parameterOf, parseType, type Type } from './type.ts';

function itemType(context: CheckerContext, { value, optional }: Item): Type {
  const type = context.typeOf(value);
  if (!optional || type.name === 'dyn') return type;
  if (type.name === 'optional_type') return parameterOf(type, 0);
  return mismatch(context, value, namedType('optional_type', type), type);
}

function join(context: CheckerContext, parts: (readonly [Span, Type])[]): Type {
  context.siblings.push(parts);
  let joined: Type | undefined;
  for (const [, type] of parts) {
    if (!joined) joined = type;
    else joined = context.inference.fit([joined], [type]) ? mostGeneral(joined, type) : DYN;
  }
  return joined ?? freshVariable();
}

export function checkList(context: CheckerContext, { items }: ListLiteral): Type {
  const parts = items.map((item) => [item.value, itemType(context, item)] as const);
  return namedType('list', join(context, parts));
}

export function checkMap(context: CheckerContext, { entries }: MapLiteral): Type {
  const keys = entries.map(({ key }) => [key, context.typeOf(key)] as const);
  const values = entries.map((entry) => [entry.value, itemType(context, entry)] as const);
  return namedType('map', join(context, keys), join(context, values));
}

export function checkHomogeneity(context: CheckerContext): void {
  for (const parts of context.siblings) {
    let wanted: Type | undefined;
    for (const [span, part] of parts) {
      const type = context.inference.resolve(part, DYN);
      wanted ??= type;
      if (sameType(wanted, type)) continue;
      mismatch(context, span, wanted, type, 'the items of a literal share one type: wrap each in dyn() to mix types');
    }
  }
}

export function checkStruct(context: CheckerContext, node: StructLiteral): Type {
  const name = withoutLeadingDot(node.name);
  if (!context.declarations.object(name)?.literal)
    return undeclared(node.name, { start: node.start, end: node.start + node.name.length });
  const type = namedType(name);
  for (const field of node.fields) {
    const wanted = fieldType(context, type, field.name, field.at) ?? DYN;
    const actual = itemType(context, field);
    if (context.inference.fit([actual], [wanted])) continue;
    const message = `expected type of field '${field.name}' is '${formatType(wanted)}' but provided type is '${formatType(actual)}'`;
    refuse(message, field.value);
  }
  return type;
}

/** Gives undefined if the type has no fields at all. */
export function fieldType(context: CheckerContext, type: Type, name: string, span: Span): Type | undefined {
  const missing = (names: string[]): Type => refuse(`undefined field '${name}'`, span, didYouMean(name, names));
  if (type.fields) return type.fields.get(name) ?? missing([...type.fields.keys()]);
  const declaration = context.declarations.object(type.name);
  if (!declaration) return undefined;
  const { fields } = declaration;
  if (!fields) return DYN;
  return Object.hasOwn(fields, name) ? parseType(fields[name] as string) : missing(Object.keys(fields));
}
