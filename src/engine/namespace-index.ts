import { hasWildcard } from '../values/text/wildcard.ts';

const ANYWHERE = '*';
const NONE: readonly never[] = [];

/** The items that are filed under one key. A bucket stays the same object until one of its items comes or goes. */
export type Bucket<T> = readonly T[];

/**
 * Finds the items that may concern a namespace, without a look at the others. A name is its own key. A wildcard is
 * filed under its fixed start or end, so `team-?-prod` is offered to every `team-*`, and the caller checks the rest.
 */
export class NamespaceIndex<T> {
  /** The items that concern every namespace. */
  readonly general: Bucket<T>;
  readonly #patternsOf: (item: T) => readonly string[] | undefined;
  readonly #buckets: ReadonlyMap<string, Bucket<T>>;
  /** The lengths of the fixed starts in use, and of the fixed ends as negative numbers. */
  readonly #affixLengths: readonly number[];

  constructor(
    patternsOf: (item: T) => readonly string[] | undefined,
    buckets: ReadonlyMap<string, Bucket<T>> = new Map(),
    affixLengths: readonly number[] = [],
  ) {
    this.general = buckets.get(ANYWHERE) ?? NONE;
    this.#patternsOf = patternsOf;
    this.#buckets = buckets;
    this.#affixLengths = affixLengths;
  }

  /** The buckets for this namespace, apart from the general one. An item may be in several. */
  find(namespace: string): readonly Bucket<T>[] {
    const own = this.#buckets.get(namespace);
    if (this.#affixLengths.length === 0) return own ? [own] : NONE;
    const found = own ? [own] : [];
    for (const length of this.#affixLengths) {
      const bucket = this.#buckets.get(length > 0 ? `${namespace.slice(0, length)}*` : `*${namespace.slice(length)}`);
      if (bucket && Math.abs(length) <= namespace.length) found.push(bucket);
    }
    return found;
  }

  /** A new index, which shares every bucket that the change does not touch. */
  with(removed: readonly T[], added: readonly T[]): NamespaceIndex<T> {
    const gone = new Set(removed);
    const touched = new Map<string, T[]>();
    const open = (key: string): T[] => {
      const bucket = touched.get(key) ?? this.#buckets.get(key)?.filter((item) => !gone.has(item)) ?? [];
      touched.set(key, bucket);
      return bucket;
    };
    for (const item of removed) for (const key of this.#keysOf(item)) open(key);
    for (const item of added) for (const key of this.#keysOf(item)) open(key).push(item);
    if (touched.size === 0) return this;

    const buckets = new Map(this.#buckets);
    const lengths = new Set(this.#affixLengths);
    for (const [key, bucket] of touched) {
      if (bucket.length > 0) buckets.set(key, bucket);
      else buckets.delete(key);
      if (key !== ANYWHERE && hasWildcard(key)) lengths.add(key.endsWith('*') ? key.length - 1 : 1 - key.length);
    }
    return new NamespaceIndex(this.#patternsOf, buckets, [...lengths]);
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
