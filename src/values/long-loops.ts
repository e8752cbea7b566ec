// A GlobalContextEntry's projection may loop over 50,000 resources. Within `inParts`, these functions cut such a loop into
// parts (see parts.ts), so that a server can answer reviews in between.
import { isInParts, part } from './parts.ts';
import { meterSort } from './text/go-format.ts';

const ITEMS_IN_A_PART = 250;
const ITEMS_IN_A_SORT = 2000;

/** Finished parts are found again by their list, so it has to be the very same one in each slice. */
const lasting = new WeakSet<readonly unknown[]>();

export function markLasting<List extends readonly unknown[]>(items: List): List {
  lasting.add(items);
  return items;
}

/** Whether a loop over these items should use the functions below. */
export function isLongLoop(items: readonly unknown[]): boolean {
  return items.length > ITEMS_IN_A_PART && isInParts() && lasting.has(items);
}

/** Joins what `pass` gives for each stretch of the items. That must be the same whenever `items` and `key` are. */
export function loopInParts<T>(items: readonly unknown[], key: string, pass: (from: number, to: number) => T[]): T[] {
  return part(items, key, 'a loop', () => {
    const stretches: T[][] = [];
    for (let from = 0; from < items.length; from += ITEMS_IN_A_PART) {
      const to = Math.min(from + ITEMS_IN_A_PART, items.length);
      stretches.push(part(items, `${key} from ${from}`, 'a loop', () => pass(from, to)));
    }
    return markLasting(stretches.flat());
  });
}

/** As `toSorted`. One list must always be given with the same order. */
export function sortInParts<T>(items: readonly T[], compare: (left: T, right: T) => number): T[] {
  const sort = (from: number, to: number): T[] =>
    part(items, `sort ${from} to ${to}`, 'a sort', () => {
      const middle = (from + to) >> 1;
      const runs = to - from > ITEMS_IN_A_SORT ? sort(from, middle).concat(sort(middle, to)) : items.slice(from, to);
      meterSort(Math.min(runs.length, ITEMS_IN_A_SORT));
      // V8 finds two sorted halves, and only merges them.
      return markLasting(runs.sort(compare));
    });
  return sort(0, items.length);
}
