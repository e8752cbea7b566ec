import { parseLongJson } from '../pacing/slices.ts';
import { takeTurn } from '../pacing/pause.ts';
import { parseJson } from '../values/json/text.ts';
import { isObject, type Json, type JsonObject } from '../values/json.ts';
import { LimitError } from '../values/limit-error.ts';
import { Rejection } from './rejection.ts';

/** Certificates, log entries and timestamps are parsed in one step, which must be short. Real ones take a few KiB. */
export const MAX_PROOF_BYTES = 128 << 10;
/** A value takes far more memory than its text may, and the collector would stop reviews to walk millions of them. */
const MAX_VALUES = 1_000_000;

export function checkProofSize(bytes: number, what: string): void {
  if (bytes > MAX_PROOF_BYTES) throw new Rejection(`${what} is past the limit of ${MAX_PROOF_BYTES} bytes`);
}

/** Parses a text of any size in slices. Gives undefined for what is not JSON. */
export async function readQuietly(bytes: Buffer): Promise<Json | undefined> {
  await takeTurn();
  try {
    return await parseLongJson(bytes, MAX_VALUES);
  } catch (error) {
    if (error instanceof LimitError) throw new Rejection(`a JSON text is too large: ${error.message}`);
    // A parser's message would quote the text, which may hold credentials.
    return undefined;
  }
}

export async function readObject(bytes: Buffer, what: string): Promise<JsonObject> {
  return asObject(await readQuietly(bytes), what);
}

/** As `readObject`, for a text that must be short. */
export function parseObject(bytes: Buffer | string, what: string): JsonObject {
  checkProofSize(bytes.length, what);
  return asObject(parseQuietly(bytes), what);
}

/** What is not a JSON object counts as an empty one. */
export function parseConfig(bytes: Buffer | string): JsonObject {
  const value = parseQuietly(bytes);
  return isObject(value) ? value : {};
}

function parseQuietly(bytes: Buffer | string): Json | undefined {
  try {
    return parseJson(bytes.toString());
  } catch {
    return undefined;
  }
}

function asObject(value: Json | undefined, what: string): JsonObject {
  if (!isObject(value)) throw new Rejection(`${what} is not a JSON object`);
  return value;
}
