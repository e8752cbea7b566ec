import { fieldSchema, isClosed, type Schema } from '../kube/openapi.ts';
import { allowedTypes, allowsType, describeType } from '../kube/schema-faults.ts';
import { nearestName } from '../values/text/nearest.ts';
import type { Findings, FindingPlace } from './findings.ts';

/**
 * A value may have several schemas, as when a rule matches several kinds. A use is a mistake only if it is one for
 * each. An empty list means that there is nothing to check, as after a mistake that has been reported.
 */
export type Shapes = readonly Schema[];

export const ANY: Shapes = [{}];

export const TEXT: Schema = { type: 'string' };

/** Past this many alternatives a value is taken to be anything. */
const MAX_SHAPES = 64;

export function union(...all: Shapes[]): Shapes {
  const shapes = [...new Set(all.flat())];
  return shapes.length > MAX_SHAPES ? ANY : shapes;
}

export function listOf(shapes: Shapes): Shapes {
  return shapes.map((items) => ({ type: 'array', items }));
}

export function record(title: string, properties: Readonly<Record<string, Schema>>): Schema {
  return { type: 'object', title, properties };
}

/** Joins several shapes into one schema, so that they can be the field of a record. */
export function oneOf(shapes: Shapes): Schema {
  return { shapes: () => shapes };
}

function spread(schema: Schema): Shapes {
  return schema.shapes?.() ?? [schema];
}

export function canBe(shapes: Shapes, type: Schema['type']): boolean {
  return shapes.length === 0 || shapes.some((schema) => allowsType(schema, type));
}

export function describe(shapes: Shapes): string {
  return [...new Set(shapes.flatMap(allowedTypes))].map(describeType).join(' or ');
}

export function itemsOf(shapes: Shapes): Shapes {
  return union(
    ...shapes.filter((schema) => allowsType(schema, 'array')).map(({ items }) => (items ? spread(items) : ANY)),
  );
}

/** Gives the values of a map, or what a key that is only known at run time gives. */
export function valuesOf(shapes: Shapes): Shapes {
  const maps = shapes.filter((schema) => allowsType(schema, 'object'));
  return union(...maps.map(({ additionalProperties: values }) => (typeof values === 'object' ? spread(values) : ANY)));
}

export function fieldOf(shapes: Shapes, name: string): Shapes {
  const found = shapes.map((schema) => {
    const field = fieldSchema(schema, name);
    if (field) return spread(field);
    return allowsType(schema, 'object') && !isClosed(schema) ? ANY : [];
  });
  return union(...found);
}

export function fieldNames(shapes: Shapes): string[] {
  return [...new Set(shapes.flatMap(({ properties }) => Object.keys(properties ?? {})))];
}

export interface FieldAccess {
  readonly name: string;
  readonly place: FindingPlace;
  /** Whether the policy allows for the field's absence, so that it may be meant for another version of Kubernetes. */
  readonly guarded: boolean;
  /** This advice says how the language reaches into a list. */
  readonly listFix: string;
  /** Whether to word the finding as Kubernetes' CEL type checker does. */
  readonly inCel?: boolean;
}

/** Gives the shapes of a field, and reports the field if it cannot exist. */
export function resolveField(
  shapes: Shapes,
  { name, place, guarded, listFix, inCel }: FieldAccess,
  findings: Findings | undefined,
): Shapes {
  const field = fieldOf(shapes, name);
  if (shapes.length === 0 || !findings) return field;
  if (field.length > 0) {
    // Where other fields are allowed, only a name that is one letter from a known one is suspect.
    const known = fieldNames(shapes);
    const meant =
      name.length > 4 && !known.includes(name) && shapes.some(({ title }) => title) && nearestName(name, known, 1);
    if (meant) findings.warn('unknown-field', place, `unknown field "${name}"`, `did you mean "${meant}"?`);
    return field;
  }
  if (!canBe(shapes, 'object')) {
    const fix = canBe(shapes, 'array') ? listFix : `remove "${name}"`;
    findings.error('wrong-type', place, `${describe(shapes)} has no field "${name}"`, fix);
    return field;
  }
  const names = fieldNames(shapes);
  const nearest = nearestName(name, names);
  const owners = [...new Set(shapes.flatMap(({ title }) => title ?? []))].slice(0, 3).join(' or ');
  const message = inCel
    ? `undefined field '${name}'${owners && `; it is not in ${owners}`}`
    : `unknown field "${name}"${owners && ` in ${owners}`}`;
  const fix = nearest
    ? `did you mean "${nearest}"?`
    : (suggestNestedField(shapes, names, name) ?? `use one of ${abridge(names)}`);
  findings.add(guarded && !nearest ? 'warning' : 'error', 'unknown-field', place, message, fix);
  return field;
}

function suggestNestedField(shapes: Shapes, names: readonly string[], name: string): string | undefined {
  const holder = names.find((candidate) => fieldNames(fieldOf(shapes, candidate)).includes(name));
  return holder && `did you mean "${holder}.${name}"?`;
}

export function abridge(names: readonly string[]): string {
  return names.length > 8 ? `${names.slice(0, 8).join(', ')}, …` : names.join(', ');
}
