export interface ListChanges<T> {
  readonly removed: readonly T[];
  readonly added: readonly T[];
  /** Whether the items that are in both lists stand in the same order. */
  readonly keepsOrder: boolean;
}

/** Compares two lists by the identity of their items. Their common start and end cost next to nothing. */
export function listChanges<T>(before: readonly T[], after: readonly T[]): ListChanges<T> {
  const { head, tail } = commonEnds(before, after);
  const [old, next] = [before.slice(head, before.length - tail), after.slice(head, after.length - tail)];
  const [inOld, inNext] = [new Set(old), new Set(next)];
  return {
    removed: old.filter((item) => !inNext.has(item)),
    added: next.filter((item) => !inOld.has(item)),
    keepsOrder: sameItems(
      old.filter((item) => inNext.has(item)),
      next.filter((item) => inOld.has(item)),
    ),
  };
}

/** How many items two lists share at their start, and how many more at their end. */
export function commonEnds(before: readonly unknown[], after: readonly unknown[]): { head: number; tail: number } {
  const shorter = Math.min(before.length, after.length);
  let head = before === after ? shorter : 0;
  while (head < shorter && before[head] === after[head]) head++;
  let tail = 0;
  while (head + tail < shorter && before[before.length - 1 - tail] === after[after.length - 1 - tail]) tail++;
  return { head, tail };
}

export function sameItems(left: readonly unknown[], right: readonly unknown[]): boolean {
  return left === right || (left.length === right.length && left.every((item, at) => item === right[at]));
}
