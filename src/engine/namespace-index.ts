import { hasWildcard } from '../values/text/wildcard.ts';

const ANYWHERE = '*';
/** An index copies only its recent changes from the last one, until there are this many. */
const MAX_RECENT = 100;
const NONE: readonly never[] = [];

/** The items that are filed under one key. A bucket stays the same object until one of its items comes or goes. */
export type Bucket<T> = readonly T[];

interface Contents<T> {
  readonly general: Bucket<T>;
  readonly settled: ReadonlyMap<string, Bucket<T>>;
  /** These replace the settled buckets of the same keys, and may be empty. */
  readonly recent: ReadonlyMap<string, Bucket<T>>;
  /** The lengths of the fixed starts in use, and of the fixed ends as negative numbers. */
  readonly affixLengths: readonly number[];
}

/**
 * Finds the items that may concern a namespace, without a look at the others. A name is its own key. A wildcard is
 * filed under its fixed start or end, so `team-?-prod` is offered to every `team-*`, and the caller checks the rest.
 */
export class NamespaceIndex<T> {
  /** The items that concern every namespace. */
  readonly general: Bucket<T>;
  readonly #patternsOf: (item: T) => readonly string[] | undefined;
  readonly #contents: Contents<T>;

  constructor(
    patternsOf: (item: T) => readonly string[] | undefined,
    contents: Contents<T> = { general: NONE, settled: new Map(), recent: new Map(), affixLengths: [] },
  ) {
    this.general = contents.general;
    this.#patternsOf = patternsOf;
    this.#contents = contents;
  }

  /** The buckets for this namespace, apart from the general one. An item may be in several. */
  find(namespace: string): readonly Bucket<T>[] {
    const own = this.#bucket(namespace);
    const { affixLengths } = this.#contents;
    if (affixLengths.length === 0) return own ? [own] : NONE;
    const found = own ? [own] : [];
    for (const length of affixLengths) {
      const bucket = this.#bucket(length > 0 ? `${namespace.slice(0, length)}*` : `*${namespace.slice(length)}`);
      if (bucket && Math.abs(length) <= namespace.length) found.push(bucket);
    }
    return found;
  }

  /** A new index, which shares every bucket that the change does not touch. */
  with(removed: readonly T[], added: readonly T[]): NamespaceIndex<T> {
    const gone = new Set(removed);
    const touched = new Map<string, T[]>();
    const open = (key: string): T[] => {
      const bucket =
        touched.get(key) ??
        (key === ANYWHERE ? this.general : this.#bucket(key))?.filter((item) => !gone.has(item)) ??
        [];
      touched.set(key, bucket);
      return bucket;
    };
    for (const item of removed) for (const key of this.#keysOf(item)) open(key);
    for (const item of added) for (const key of this.#keysOf(item)) open(key).push(item);
    if (touched.size === 0) return this;

    const general = touched.get(ANYWHERE) ?? this.general;
    touched.delete(ANYWHERE);
    const lengths = new Set(this.#contents.affixLengths);
    for (const key of touched.keys()) {
      if (hasWildcard(key)) lengths.add(key.endsWith('*') ? key.length - 1 : 1 - key.length);
    }
    let { settled } = this.#contents;
    const recent = new Map([...this.#contents.recent, ...touched]);
    if (recent.size > MAX_RECENT) {
      const merged = new Map(settled);
      for (const [key, bucket] of recent) {
        if (bucket.length > 0) merged.set(key, bucket);
        else merged.delete(key);
      }
      settled = merged;
      recent.clear();
    }
    return new NamespaceIndex(this.#patternsOf, { general, settled, recent, affixLengths: [...lengths] });
  }

  #bucket(key: string): Bucket<T> | undefined {
    const bucket = this.#contents.recent.get(key) ?? this.#contents.settled.get(key);
    return bucket?.length ? bucket : undefined;
  }

  #keysOf(item: T): Iterable<string> {
    const keys = new Set(this.#patternsOf(item)?.map(keyOf) ?? [ANYWHERE]);
    return keys.has(ANYWHERE) ? [ANYWHERE] : keys;
  }
}

function keyOf(pattern: string): string {
  if (!hasWildcard(pattern)) return pattern;
  const fixed = pattern.split(/[*?]/);
  const [start = '', end = ''] = [fixed[0], fixed.at(-1)];
  return start.length >= end.length ? `${start}*` : `*${end}`;
}
