// Each mutation copies the maps that it changes. For a map of hundreds of keys, the copy and the comparisons after it
// are most of the time that a mutation takes. So such a copy is made as a hash table, and remembers what was edited.
import { deepEqual, isObject, own, setOwn, type Json, type JsonObject } from '../json.ts';

/** V8 turns an object into a hash table at about this size, and is slow to copy it by a spread from then on. */
const MIN_WIDE_KEYS = 100;

const edits = new WeakMap<JsonObject, { readonly source: JsonObject; readonly keys: Set<string> }>();

/** The copy may be changed only with `editMap`. */
export function copyMap(source: JsonObject): JsonObject {
  const keys = Object.keys(source);
  if (keys.length < MIN_WIDE_KEYS) return { ...source };
  // With no prototype, `__proto__` is an ordinary key.
  const copy = Object.create(null) as JsonObject;
  for (const key of keys) copy[key] = source[key] as Json;
  edits.set(copy, { source, keys: new Set() });
  return Object.setPrototypeOf(copy, Object.prototype) as JsonObject;
}

/** A value of undefined removes the key. */
export function editMap(copy: JsonObject, key: string, value: Json | undefined): void {
  edits.get(copy)?.keys.add(key);
  if (value === undefined) delete copy[key];
  else setOwn(copy, key, value);
}

/** The only keys in which a wide copy can differ from its source. It gives undefined for any other pair of maps. */
export function editedKeys(copy: JsonObject, source: JsonObject): string[] | undefined {
  const edit = edits.get(copy);
  return edit?.source === source ? [...edit.keys] : undefined;
}

/** The same as `deepEqual`, but it looks only at the edited keys of a wide copy. */
export function isUnchanged(value: Json | undefined, source: Json | undefined): boolean {
  if (value === source || !isObject(value) || !isObject(source)) return deepEqual(value, source);
  const edited = editedKeys(value, source);
  const keys = edited ?? Object.keys(value);
  if (!edited && keys.length !== Object.keys(source).length) return false;
  return keys.every((key) => isUnchanged(own(value, key), own(source, key)));
}
