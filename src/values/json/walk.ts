import { isObject, type Json, type JsonPath } from '../json.ts';

export interface Part {
  readonly value: Json;
  readonly path: JsonPath;
}

/** Lists a value and all that lies within it, parents first. `path` is the path of the value itself. */
export function partsOf(value: Json | undefined, path: JsonPath = [], found: Part[] = []): Part[] {
  if (value !== undefined) found.push({ value, path });
  const members = Array.isArray(value) ? value.entries() : isObject(value) ? Object.entries(value) : [];
  for (const [step, member] of members) partsOf(member, [...path, step], found);
  return found;
}

/** Copies a value, with `change` applied to everything in it that is neither a list nor a map. */
export function mapLeaves(value: Json, change: (leaf: Json, path: JsonPath) => Json, path: JsonPath = []): Json {
  if (Array.isArray(value)) return value.map((item, index) => mapLeaves(item, change, [...path, index]));
  if (!isObject(value)) return change(value, path);
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, mapLeaves(item, change, [...path, key])]));
}
