import { createHash } from 'node:crypto';
import type { Resource } from '../../kube/resource.ts';
import { inSlices } from '../../pacing/slices.ts';
import { isLargerThan } from '../../values/json/size.ts';
import { formatInSlices, type JsonStyle } from '../../values/json/slices.ts';
import { isObject } from '../../values/json.ts';

/** Hashes a JSON value. Equal values give the same digest, whatever the order of their keys. */
export function digest(value: unknown): string {
  const text = JSON.stringify(value ?? null, (_, part: unknown) => {
    if (typeof part === 'bigint') return String(part);
    return isObject(part) ? Object.fromEntries(Object.entries(part).sort(([a], [b]) => (a < b ? -1 : 1))) : part;
  });
  return createHash('sha256').update(text).digest('hex').slice(0, 24);
}

const MAX_QUICK_VALUES = 10_000;

/** Gives a text that changes when this part of a resource does. For a part too large to hash at once, any change counts. */
export function quickDigest({ metadata }: Resource, part: unknown): string {
  return digest(isLargerThan(part, MAX_QUICK_VALUES) ? [metadata?.uid, metadata?.resourceVersion] : part);
}

const MAX_INDEX = 2 ** 32 - 2;
const isIndex = (key: string): boolean => /^(?:0|[1-9]\d*)$/.test(key) && Number(key) <= MAX_INDEX;

/** The text that `digest` hashes. An object keeps the keys that are array indices first, in their numeric order. */
const SORTED: JsonStyle = {
  keysOf(map) {
    const keys = Object.keys(map);
    const firstName = keys.findIndex((key) => !isIndex(key));
    return firstName < 0 ? keys : keys.slice(0, firstName).concat(keys.slice(firstName).sort());
  },
  format: (scalar) => JSON.stringify(typeof scalar === 'bigint' ? String(scalar) : scalar),
};

/** Gives the same as `digest`, for a value that may be so large that reviews have to go on meanwhile. */
export async function digestLarge(value: unknown, style = SORTED): Promise<string> {
  const hash = createHash('sha256');
  await inSlices(formatInSlices(value, (text) => hash.update(text), style));
  return hash.digest('hex').slice(0, 24);
}

const isBlank = (value: unknown): boolean => value === null || (Array.isArray(value) && value.length === 0);
const AS_STORED: JsonStyle = { ...SORTED, keysOf: (map) => SORTED.keysOf(map).filter((key) => !isBlank(map[key])) };

/** Is equal for a resource in a review and as it is read back, where an empty list such as a Role's `rules` is null. */
export function digestStored(value: unknown): Promise<string> {
  return digestLarge(value, AS_STORED);
}
