import { isObject, type Json } from '../values/json.ts';
import { meter } from '../values/meter.ts';

/** Zero is true. Null, false and whatever is empty are not. */
export function isTruthy(value: Json | undefined): boolean {
  if (typeof value !== 'object') return value !== undefined && value !== false && value !== '';
  if (Array.isArray(value)) return value.length > 0;
  if (value === null) return false;
  // There is no way to find one key of a wide map without listing them all.
  const { length } = Object.keys(value);
  meter(length);
  return length > 0;
}

export function typeName(value: Json): string {
  if (value === null) return 'null';
  if (Array.isArray(value)) return 'array';
  if (isObject(value)) return 'object';
  return typeof value === 'bigint' ? 'number' : typeof value;
}
