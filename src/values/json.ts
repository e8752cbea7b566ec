// This folder holds plain values and their text forms: JSON, YAML, patches, quantities, durations, versions and
// wildcards. Each is read as Kubernetes or Go reads it, since policies compare them with what a cluster stores.
import { meter } from './meter.ts';

/**
 * A JSON value. An integer is a bigint only where a number would lose digits.
 * Values are never changed in place: an edit copies the path to it and shares the rest.
 */
export type Json = null | boolean | number | bigint | string | Json[] | JsonObject;

export interface JsonObject {
  [key: string]: Json;
}

export type JsonPath = readonly (string | number)[];

export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function isNumeric(value: unknown): value is number | bigint {
  return typeof value === 'number' || typeof value === 'bigint';
}

/** Reads a key as data, so that `constructor` and `__proto__` are ordinary keys. */
export function own(object: JsonObject, key: string): Json | undefined {
  return Object.hasOwn(object, key) ? object[key] : undefined;
}

/** Writes a key as data, into an object that the caller has just made. */
export function setOwn(object: JsonObject, key: string, value: Json): void {
  if (key !== '__proto__') object[key] = value;
  else Object.defineProperty(object, key, { value, enumerable: true, writable: true, configurable: true });
}

export function valueAt(root: Json | undefined, path: JsonPath): Json | undefined {
  let value = root;
  for (const step of path) {
    if (Array.isArray(value)) value = value[Number(step)];
    else if (isObject(value)) value = own(value, String(step));
    else return undefined;
  }
  return value;
}

export function deepEqual(left: Json | undefined, right: Json | undefined): boolean {
  if (left === right) return true;
  if (Array.isArray(left)) {
    meter(1 + (left.length >> 2));
    return Array.isArray(right) && left.length === right.length && left.every((item, at) => deepEqual(item, right[at]));
  }
  if (!isObject(left) || !isObject(right)) return false;
  const keys = Object.keys(left);
  meter(keys.length);
  return keys.length === Object.keys(right).length && keys.every((key) => deepEqual(left[key], own(right, key)));
}

/** Finds the path to a list or map within `root`, by identity. */
export function pathTo(root: Json, part: Json): JsonPath | undefined {
  if (root === part) return [];
  if (typeof root !== 'object' || root === null) return undefined;
  for (const [step, item] of Array.isArray(root) ? root.entries() : Object.entries(root)) {
    const rest = pathTo(item, part);
    if (rest) return [step, ...rest];
  }
  return undefined;
}

/** The object at a path, or an empty one. */
export function objectAt(root: Json | undefined, ...path: JsonPath): JsonObject {
  const value = valueAt(root, path);
  return isObject(value) ? value : {};
}

/** The objects in the list at a path. */
export function objectsAt(root: Json | undefined, ...path: JsonPath): JsonObject[] {
  const value = valueAt(root, path);
  return Array.isArray(value) ? value.filter(isObject) : [];
}
