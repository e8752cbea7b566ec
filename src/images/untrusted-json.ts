import { parseJson } from '../values/json/text.ts';
import { isObject, type Json, type JsonObject } from '../values/json.ts';
import { Rejection } from './rejection.ts';

/** Gives undefined for what is not JSON. A parser's message would quote the text, which may hold credentials. */
export function parseQuietly(bytes: Buffer | string): Json | undefined {
  try {
    return parseJson(bytes.toString());
  } catch {
    return undefined;
  }
}

export function parseObject(bytes: Buffer | string, what: string): JsonObject {
  const value = parseQuietly(bytes);
  if (!isObject(value)) throw new Rejection(`${what} is not a JSON object`);
  return value;
}

/** What is not a JSON object counts as an empty one. */
export function parseConfig(bytes: Buffer | string): JsonObject {
  const value = parseQuietly(bytes);
  return isObject(value) ? value : {};
}
