import { isObject, own, type Json } from '../json.ts';

/** Splits `a."b.c".d` at the dots that are not quoted. */
export function splitDottedKey(key: string): string[] {
  return Array.from(key.matchAll(/"([^"]*)"|[^.]+/g), ([plain, quoted]) => quoted ?? plain);
}

/** Lays a value over the field at `path`. Maps merge, and anything else replaces. */
export function overlay(base: Json | undefined, value: Json, path: readonly string[] = []): Json {
  const over = path.reduceRight<Json>((inner, step) => ({ [step]: inner }), value);
  if (!isObject(base) || !isObject(over)) return over;
  const fields = Object.entries(over).map(([key, field]) => [key, overlay(own(base, key), field)]);
  return { ...base, ...Object.fromEntries(fields) };
}
