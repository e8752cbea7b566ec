import type { Json } from '../json.ts';
import { LimitError } from '../limit-error.ts';

const MAX_SIZE = 10_000_000;
const CHARACTERS_PER_UNIT = 8;
/** A smaller value is quicker to measure again than to remember. */
const MIN_REMEMBERED_SIZE = 256;

const sizes = new WeakMap<object, number>();

/** Values share their parts, so a few dozen doublings could describe more than can ever be compared or written out. */
export function checkSize<T extends Json>(value: T): T {
  if (sizeOf(value) <= MAX_SIZE) return value;
  throw new LimitError(
    `a value is larger than the limit of ${MAX_SIZE} items, where ${CHARACTERS_PER_UNIT} characters count as one`,
  );
}

function sizeOf(value: Json | undefined): number {
  if (typeof value === 'string') return 1 + value.length / CHARACTERS_PER_UNIT;
  if (typeof value !== 'object' || value === null) return 1;
  let size = sizes.get(value);
  if (size !== undefined) return size;
  size = 1;
  if (Array.isArray(value)) for (const item of value) size += sizeOf(item);
  else for (const key in value) size += key.length / CHARACTERS_PER_UNIT + sizeOf(value[key]);
  if (size >= MIN_REMEMBERED_SIZE) sizes.set(value, size);
  return size;
}
