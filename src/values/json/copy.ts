// Node 20 gives each result of `{ ...map, key }` a hidden class of its own, which is slow to make and slows all code
// that reads it. Code that copies part of a resource for each request uses these instead.
import { setOwn, type Json, type JsonObject } from '../json.ts';

export function copyOf(map: JsonObject): JsonObject {
  const copy: JsonObject = {};
  for (const key in map) setOwn(copy, key, map[key] as Json);
  return copy;
}

export function withField(map: JsonObject, key: string, value: Json): JsonObject {
  const copy = copyOf(map);
  setOwn(copy, key, value);
  return copy;
}
