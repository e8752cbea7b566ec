// Inputs made from what a rule reads: each field present, absent, empty, and on either side of each condition.
import { type Schema, strategicMergeKeys } from '../../kube/openapi.ts';
import { parseQuantity } from '../../values/quantity.ts';
import { isObject, type Json, type JsonObject, setOwn } from '../../values/json.ts';
import type { InputShape } from '../value/shape.ts';
import { type InferredType, typeOf } from '../value/value.ts';

/** Chooses one of the `count` variants of a field, by its index. The first is the plainest. */
export type Chooser = (shape: InputShape, count: number) => number;

const PLAIN: Record<InferredType, Json[]> = {
  string: ['a', 'b', ''],
  number: [1, 0, 3],
  boolean: [true, false],
  quantity: ['1Gi', '100m', '2'],
  scalar: [1, 'a', 3],
  unknown: ['a', 'b'],
  object: [{}],
  array: [[]],
};

const MAX_DEPTH = 24;

/** Lists the values to try for a field. Undefined stands for an absent one. */
export function variantsOf(shape: InputShape, isRequired: boolean): (Json | undefined | typeof BUILD)[] {
  const type = typeOf(shape);
  const absent = isRequired ? [] : [undefined];
  if (shape.fields.size > 0 && type !== 'array')
    return [
      BUILD,
      ...absent,
      ...(shape.schema?.required?.length || shape.schema?.title?.endsWith('TemplateSpec') ? [] : [{}]),
    ];
  if (type === 'array' || (type === 'unknown' && shape.items)) return [BUILD, ...absent, [], BUILD, BUILD];
  if (type === 'object') return [BUILD, ...absent];
  const samples = shape.samples.flatMap((sample) => fitted(sample, type));
  const plain =
    type === 'unknown' && samples.length > 0 && !samples.some((sample) => typeof sample === 'string')
      ? []
      : PLAIN[type];
  return [...samples, ...plain, ...absent];
}

const BUILD = Symbol('made from its parts');

/** Converts a sample to the field's type. Returns nothing if it cannot have that type. */
function fitted(sample: Json, type: InferredType): Json[] {
  if (sample === null || typeof sample === 'object') return [];
  const text = String(sample);
  if (type === 'string') return [text];
  if (type === 'number') return /^-?\d{1,15}$/.test(text) ? [Number(text)] : [];
  if (type === 'quantity') return parseQuantity(text) ? [text] : [];
  if (type === 'scalar') return typeof sample === 'boolean' ? [] : [sample];
  return type === 'unknown' ? [sample] : [];
}

export function derive(shape: InputShape, choose: Chooser, isRequired = true, depth = 0): Json | undefined {
  const variants = variantsOf(shape, isRequired);
  const index = depth > MAX_DEPTH ? 0 : choose(shape, variants.length);
  const variant = variants[index];
  if (variant !== BUILD) return variant;
  if (typeOf(shape) === 'array' || (shape.fields.size === 0 && shape.items)) {
    const items = Array.from(
      { length: index === 0 ? 1 : 2 },
      () => derive(shape.item(), choose, true, depth + 1) ?? null,
    );
    return withDistinctKeys(items, shape);
  }
  // The API server requires a container's image and a template's spec, though their schemas do not.
  const required = [
    ...(shape.schema?.required ?? []),
    ...(shape.schema?.title?.endsWith('Container') ? ['image'] : []),
    ...(shape.schema?.title?.endsWith('TemplateSpec') && shape.fields.has('spec') ? ['spec'] : []),
  ];
  const object: JsonObject = {};
  for (const key of new Set([...required, ...shape.fields.keys()])) {
    if (!mayHave(shape.schema, key)) continue;
    const value = derive(shape.field(key), choose, required.includes(key), depth + 1);
    if (value !== undefined) setOwn(object, key, key === 'image' && value === '' ? 'a' : value);
  }
  return object;
}

/** Gives each item of a keyed list a key of its own, as the API server requires. */
function withDistinctKeys(items: Json[], { schema }: InputShape): Json[] {
  const [key] = strategicMergeKeys(schema) ?? [];
  if (!key) return items;
  return items.map((item, at) => {
    if (!isObject(item)) return item;
    const given = item[key] || (schema?.items?.properties?.[key]?.type === 'integer' ? 1 : 'a');
    const isTaken = items
      .slice(0, at)
      .some((other) => (isObject(other) && (other[key] || given) === given) || (isObject(other) && !other[key]));
    return { ...item, [key]: !isTaken ? given : typeof given === 'number' ? given + 1000 : `${String(given)}${at}` };
  });
}

function mayHave(schema: Schema | undefined, key: string): boolean {
  return (
    !schema?.title ||
    !schema.properties ||
    Object.hasOwn(schema.properties, key) ||
    Boolean(schema.additionalProperties)
  );
}

export function deriveObject(shape: InputShape, choose: Chooser): JsonObject {
  const value = derive(shape, choose);
  return isObject(value) ? value : {};
}

export function shapesWithin(shape: InputShape): InputShape[] {
  return [shape, ...[...shape.fields.values(), ...(shape.items ? [shape.items] : [])].flatMap(shapesWithin)];
}
