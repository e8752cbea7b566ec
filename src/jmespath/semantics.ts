import { isObject, type Json } from '../values/json.ts';

/** Zero is true. Null, false and whatever is empty are not. */
export function isTruthy(value: Json | undefined): boolean {
  if (typeof value !== 'object') return value !== undefined && value !== false && value !== '';
  if (Array.isArray(value)) return value.length > 0;
  for (const _ in value) return true;
  return false;
}

export function typeName(value: Json): string {
  if (value === null) return 'null';
  if (Array.isArray(value)) return 'array';
  if (isObject(value)) return 'object';
  return typeof value === 'bigint' ? 'number' : typeof value;
}
