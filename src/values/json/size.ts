import { isObject, type Json, own } from '../json.ts';
import { LimitError } from '../limit-error.ts';
import { commonEnds } from '../list-changes.ts';
import { meter } from '../meter.ts';
import { editedKeys, keysOf } from './wide-maps.ts';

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
  meter(4);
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

/** Gives the size that `checkSize` goes by, and the levels of lists and maps. */
export function measure(value: Json): { size: number; depth: number } {
  return { size: sizeOf(value, MAX_VALUE_DEPTH), depth: lastDepth };
}

/** To copy or write out one value takes about as long as for this many characters of text. */
const CHARACTERS_PER_VALUE = 32;
const MAX_GROWTH = 2_000_000;
const MIN_SHIFTED_ITEMS = 16;

/** Refuses a mutation that adds more than could ever be stored. Its values may share their parts, and so be cheap to make. */
export function checkGrowth(before: Json | undefined, after: Json): void {
  if (growthOf(before, after, MAX_GROWTH) <= MAX_GROWTH) return;
  throw new LimitError(
    `the mutation adds more than the limit of ${MAX_GROWTH} values, where ${CHARACTERS_PER_VALUE} characters count as one`,
  );
}

/** Whether a value holds more than `limit` values. It looks no further than it must. */
export function isLargerThan(value: unknown, limit: number): boolean {
  return growthOf(undefined, value as Json, limit) > limit;
}

/** Counts the values that `after` does not share with `before`. It stops soon after `limit`. */
export function growthOf(before: Json | undefined, after: Json | undefined, limit: number, depth = 1): number {
  if (after === before) return 0;
  if (typeof after === 'string') return 1 + after.length / CHARACTERS_PER_VALUE;
  if (typeof after !== 'object' || after === null) return 1;
  if (depth > MAX_VALUE_DEPTH) throw new LimitError(VALUE_TOO_DEEP);
  meter(4);
  let size = 1;
  if (Array.isArray(after)) {
    const old = Array.isArray(before) ? before : [];
    // An insertion shifts the items after it. Each of those is free once, since a copy does add to the size.
    const { head, tail } = commonEnds(old, after);
    const unused = old.length > MIN_SHIFTED_ITEMS ? new Set(old.slice(head, old.length - tail)) : undefined;
    for (let at = head; at < after.length - tail && size <= limit; at++) {
      if (!unused?.delete(after[at] as Json)) size += growthOf(old[at], after[at], limit - size, depth + 1);
    }
  } else {
    const old = isObject(before) ? before : undefined;
    for (const key of (old && editedKeys(after, old)) ?? keysOf(after)) {
      const added = growthOf(old && own(old, key), after[key], limit - size, depth + 1);
      if (added > 0 && (size += added + key.length / CHARACTERS_PER_VALUE) > limit) break;
    }
  }
  return size;
}
