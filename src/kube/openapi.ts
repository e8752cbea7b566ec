import type { Json, JsonPath } from '../values/json.ts';

/** An OpenAPI v3 schema as Kubernetes uses it. References are already followed, so one may hold itself. */
export interface Schema {
  /** This is absent where any type is allowed. */
  readonly type?: 'object' | 'array' | 'string' | 'integer' | 'number' | 'boolean';
  /** A built-in type has a name, such as `Container`. */
  readonly title?: string;
  readonly description?: string;
  readonly format?: string;
  readonly properties?: Readonly<Record<string, Schema>>;
  readonly additionalProperties?: Schema | boolean;
  readonly items?: Schema;
  readonly required?: readonly string[];
  readonly enum?: readonly Json[];
  readonly default?: Json;
  readonly minimum?: number;
  readonly maximum?: number;
  readonly minLength?: number;
  readonly maxLength?: number;
  readonly minItems?: number;
  readonly maxItems?: number;
  readonly oneOf?: readonly Schema[];
  readonly not?: Schema;
  readonly 'x-kubernetes-int-or-string'?: boolean;
  readonly 'x-kubernetes-preserve-unknown-fields'?: boolean;
  readonly 'x-kubernetes-embedded-resource'?: boolean;
  readonly 'x-kubernetes-list-type'?: 'atomic' | 'set' | 'map';
  readonly 'x-kubernetes-list-map-keys'?: readonly string[];
  readonly 'x-kubernetes-map-type'?: 'atomic' | 'granular';
  readonly 'x-kubernetes-patch-strategy'?: string;
  readonly 'x-kubernetes-patch-merge-key'?: string;
  /** The alternative forms of a field that is recursive or has several types. A CRD cannot express these. */
  readonly shapes?: () => readonly Schema[];
}

/** The schema of a field or map entry. It gives undefined when it is not known. */
export function fieldSchema(schema: Schema | undefined, key: string): Schema | undefined {
  if (schema?.properties && Object.hasOwn(schema.properties, key)) return schema.properties[key];
  return typeof schema?.additionalProperties === 'object' ? schema.additionalProperties : undefined;
}

export function schemaAt(root: Schema | undefined, path: JsonPath): Schema | undefined {
  return path.reduce<Schema | undefined>((schema, step) => schema?.items ?? fieldSchema(schema, String(step)), root);
}

/** Whether the schema lists every field that may appear. */
export function isClosed(schema: Schema): boolean {
  return (
    schema.properties !== undefined &&
    !schema.additionalProperties &&
    !schema['x-kubernetes-preserve-unknown-fields'] &&
    !schema['x-kubernetes-embedded-resource']
  );
}

/**
 * How a strategic merge patch treats a list: undefined if it replaces the list, otherwise the fields that identify an
 * item, which are none for a list of scalars. For an apply configuration, read `x-kubernetes-list-type` instead.
 */
export function strategicMergeKeys(list: Schema | undefined): readonly string[] | undefined {
  if (!list?.['x-kubernetes-patch-strategy']?.includes('merge')) return undefined;
  const key = list['x-kubernetes-patch-merge-key'];
  return list['x-kubernetes-list-map-keys'] ?? (key === undefined ? [] : [key]);
}
