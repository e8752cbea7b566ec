import { type Json, type JsonObject, setOwn } from '../../values/json.ts';
import { MAX_DEPTH } from '../../values/text-error.ts';
import { Budget, charge, chargeText, withBudget } from '../cost.ts';
import { fail } from '../errors.ts';
import { isList, Opaque, type Value } from './value.ts';

/** A result as JSON. The parts that are JSON already are shared, not copied. */
export function toJson(value: Value): Json {
  // A small value can hold one list many times over, so this has a budget of its own.
  return withBudget(new Budget(), () => convertToJson(value));
}

/** Converts as `toJson` does, but charges the program that is running. */
export function convertToJson(value: Value, depth = 0): Json {
  charge(1);
  if (typeof value === 'string') chargeText(value.length);
  if (typeof value === 'number' && !Number.isFinite(value)) fail(`${value} has no JSON form`);
  if (typeof value !== 'object' || value === null) return value;
  if (value instanceof Opaque) return convertToJson(value.toPlain(), depth);
  if (depth > MAX_DEPTH) fail(`the value is nested more than ${MAX_DEPTH} levels deep`);
  if (isList(value)) {
    const items = value.map((item) => convertToJson(item, depth + 1));
    return items.every((item, at) => item === value[at]) ? (value as Json[]) : items;
  }
  let copy: JsonObject | undefined;
  // On a wide map, Object.entries takes several times as long, and nothing can interrupt it.
  for (const key of Object.keys(value)) {
    const item = (value as Record<string, Value>)[key] as Value;
    const converted = item === undefined ? item : convertToJson(item, depth + 1);
    if (converted !== item) setOwn((copy ??= { ...(value as JsonObject) }), key, converted);
  }
  return copy ?? (value as JsonObject);
}
