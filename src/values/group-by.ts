/** `Map.groupBy`, which Node 20 lacks. */
export function groupBy<T, K>(items: Iterable<T>, keyOf: (item: T) => K): Map<K, T[]> {
  const groups = new Map<K, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}

/** Finds the items of a list that have a key. Each list is indexed once, so it must not change. */
export function finderBy<Item, K>(
  keyOf: (item: Item) => K,
): <T extends Item>(list: readonly T[], key: K) => readonly T[] {
  const indexes = new WeakMap<readonly Item[], Map<K, Item[]>>();
  return <T extends Item>(list: readonly T[], key: K) => {
    if (!indexes.has(list)) indexes.set(list, groupBy(list, keyOf));
    return (indexes.get(list)?.get(key) ?? []) as T[];
  };
}
