import type { Json } from '../json.ts';
import { LimitError } from '../limit-error.ts';

const MAX_SIZE = 10_000_000;
const CHARACTERS_PER_UNIT = 8;
/** A smaller value is quicker to measure again than to remember. */
const MIN_REMEMBERED_SIZE = 256;

/** Variables can wrap each other without end, and whatever compares or writes out a value would overflow the stack. */
export const MAX_VALUE_DEPTH = 500;
export const VALUE_TOO_DEEP = `a value is nested deeper than the limit of ${MAX_VALUE_DEPTH} levels`;

const measures = new WeakMap<object, { size: number; depth: number }>();
/** `sizeOf` leaves here how many levels of lists and maps the value has, so that it need not allocate a result. */
let lastDepth = 0;

/**
 * Refuses a value that is too large or too deep. Values share their parts, so a few dozen doublings could describe
 * more than can ever be compared or written out.
 */
export function checkSize<T extends Json>(value: T): T {
  if (sizeOf(value, MAX_VALUE_DEPTH) <= MAX_SIZE) return value;
  throw new LimitError(
    `a value is larger than the limit of ${MAX_SIZE} items, where ${CHARACTERS_PER_UNIT} characters count as one`,
  );
}

function sizeOf(value: Json | undefined, levelsLeft: number): number {
  lastDepth = 0;
  if (typeof value === 'string') return 1 + value.length / CHARACTERS_PER_UNIT;
  if (typeof value !== 'object' || value === null) return 1;
  const known = measures.get(value);
  if ((known?.depth ?? 1) > levelsLeft) throw new LimitError(VALUE_TOO_DEEP);
  if (known) {
    lastDepth = known.depth;
    return known.size;
  }
  let size = 1;
  let below = 0;
  if (Array.isArray(value)) {
    for (const item of value) {
      size += sizeOf(item, levelsLeft - 1);
      below = Math.max(below, lastDepth);
    }
  } else {
    for (const key in value) {
      size += key.length / CHARACTERS_PER_UNIT + sizeOf(value[key], levelsLeft - 1);
      below = Math.max(below, lastDepth);
    }
  }
  lastDepth = below + 1;
  if (size >= MIN_REMEMBERED_SIZE) measures.set(value, { size, depth: lastDepth });
  return size;
}
