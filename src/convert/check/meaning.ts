// Two resources can differ in the order of a list and still mean the same.
import { builtinSchema } from '../../kube/builtin.ts';
import { withObjectFields } from '../../kube/crd.ts';
import { isOrderedList } from '../../kube/list-order.ts';
import { fieldSchema, type Schema, strategicMergeKeys } from '../../kube/openapi.ts';
import { kindOf, type Resource } from '../../kube/resource.ts';
import { partsOf } from '../../values/json/walk.ts';
import { compareText, formatGoJson } from '../../values/text/go-format.ts';
import { isObject, type Json, type JsonObject, valueAt } from '../../values/json.ts';

/** Gives the resource with every list sorted whose order has no meaning. */
export function meaningOf(resource: Resource): Json {
  return normalize(resource as Json, builtinSchema(kindOf(resource)) ?? withObjectFields({}));
}

function normalize(value: Json, schema: Schema | undefined): Json {
  if (isObject(value)) {
    const fields = Object.entries(value).map(([key, item]) => [key, normalize(item, fieldSchema(schema, key))]);
    return Object.fromEntries(fields);
  }
  if (!Array.isArray(value)) return value;
  const items = value.map((item) => normalize(item, schema?.items));
  if (schema?.items?.title === 'EnvVar') return environmentOf(items.filter(isObject));
  if (!strategicMergeKeys(schema) || isOrderedList(schema)) return items;
  return items.toSorted((left, right) => compareText(formatGoJson(left), formatGoJson(right)));
}

/** The order of environment variables decides which `$(NAME)` references resolve, and which repeat of a name wins. */
function environmentOf(variables: readonly JsonObject[]): Json[] {
  const described = variables.map((variable, at): JsonObject => {
    const earlier = variables.slice(0, at).map(({ name }) => String(name));
    return { ...variable, resolves: earlier.filter((name) => String(variable['value']).includes(`$(${name})`)).sort() };
  });
  return described.toSorted((left, right) => compareText(String(left['name']), String(right['name'])));
}

/** Whether a variable has both `value` and `valueFrom`, which the API server refuses. */
export function hasConflictingVariable(value: Json | undefined): boolean {
  return partsOf(value).some((part) => ['name', 'value', 'valueFrom'].every((key) => valueAt(part.value, [key])));
}
