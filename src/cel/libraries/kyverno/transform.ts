import { fail } from '../../errors.ts';
import type { Library } from '../../library.ts';
import { entryOf, isMap, MapBuilder } from '../../values/maps.ts';
import type { Value } from '../../values/value.ts';

function fieldOf(item: Value | undefined, name: string): Value {
  return item !== undefined && isMap(item) ? (entryOf(item, name) ?? null) : fail('the lists must hold objects');
}

/** Pairs the lists by position: one field of the first gives each key, and one of the second its value. */
function listObjToMap(keys: Value[], values: Value[], keyField: string, valueField: string): Value {
  if (keys.length !== values.length) fail('the lists must be of equal length');
  const builder = new MapBuilder();
  for (const [at, item] of keys.entries()) {
    const key = fieldOf(item, keyField);
    if (typeof key !== 'string') fail(`the field "${keyField}" must be a string`);
    builder.set(key, fieldOf(values[at], valueField));
  }
  return builder.map;
}

export const transform: Library = {
  functions: {
    'listObjToMap(list(dyn), list(dyn), string, string): map(dyn, dyn)': listObjToMap,
    'transform.listObjToMap(list(dyn), list(dyn), string, string): map(dyn, dyn)': listObjToMap,
  },
};
