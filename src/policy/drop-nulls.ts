import { fieldSchema, type Schema } from '../kube/openapi.ts';
import { kindOf, type Resource } from '../kube/resource.ts';
import { typeOf } from '../kube/schema-faults.ts';
import { isObject, type Json } from '../values/json.ts';
import { findKindDefinition } from './kinds.ts';

/**
 * Removes the null fields of a policy, as an API server does. Nulls within patterns, data and other free-form values
 * stay. It gives the very same object if there is nothing to remove.
 */
export function dropNulls(value: Resource): Resource {
  return prune(findKindDefinition(kindOf(value))?.schema, value) as Resource;
}

function prune(declared: Schema | undefined, value: Json): Json {
  const schema = declared?.shapes?.().find((shape) => shape.type === typeOf(value)) ?? declared;
  if (!schema?.type) return value;
  if (Array.isArray(value)) {
    const items = value.map((item) => prune(schema.items, item));
    return items.every((item, at) => item === value[at]) ? value : items;
  }
  if (!isObject(value)) return value;
  const entries = Object.entries(value).map(([key, field]) => [key, prune(fieldSchema(schema, key), field)] as const);
  if (entries.every(([key, field]) => field !== null && field === value[key])) return value;
  return Object.fromEntries(entries.filter(([, field]) => field !== null));
}
