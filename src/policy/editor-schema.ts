import type { Schema } from '../kube/openapi.ts';
import type { Json, JsonObject } from '../values/json.ts';
import { KINDS } from './kinds.ts';

/** One JSON Schema (draft 7) for every kind that people write. It asks nothing of other documents in the same file. */
export function editorSchema(): JsonObject {
  const definitions: JsonObject = {};
  const names = new Map<unknown, string>();

  // A map is defined once and then referred to, which also ends the recursion of nested loops.
  function convert(schema: Schema, name: string): JsonObject {
    const { properties, items, additionalProperties, shapes, description, default: byDefault, ...rest } = schema;
    const notes = { ...(description && { description }), ...(byDefault !== undefined && { default: byDefault }) };
    const keywords = Object.fromEntries(
      Object.entries(rest).filter(([key]) => !/^(x-|format$)/.test(key)),
    ) as JsonObject;
    if (shapes) return { ...notes, anyOf: shapes().map((shape) => convert(shape, name)) };
    if (items) keywords.items = convert(items, name);
    if (typeof additionalProperties === 'object') keywords.additionalProperties = convert(additionalProperties, name);
    if (!properties) return { ...notes, ...keywords };
    if (!names.has(properties)) {
      let unique = name;
      for (let count = 2; unique in definitions; count++) unique = `${name}${count}`;
      names.set(properties, unique);
      const definition = (definitions[unique] = {
        ...keywords,
        additionalProperties: false,
        properties: {} as JsonObject,
      });
      for (const [key, field] of Object.entries(properties))
        definition.properties[key] = key === 'status' ? {} : convert(field, key);
    }
    return { ...notes, allOf: [{ $ref: `#/definitions/${names.get(properties)}` }] };
  }

  const cases = KINDS.filter(({ role }) => role !== 'report' && role !== 'work').map(
    ({ group, versions, kind, schema }): Json => ({
      if: {
        type: 'object',
        required: ['apiVersion', 'kind'],
        properties: { apiVersion: { enum: versions.map((version) => `${group}/${version}`) }, kind: { const: kind } },
      },
      then: convert(schema, kind),
    }),
  );
  return {
    $schema: 'http://json-schema.org/draft-07/schema#',
    title: 'Policies that Thyra runs',
    allOf: cases,
    definitions,
  };
}
