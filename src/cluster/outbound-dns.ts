import type { LookupAddress } from 'node:dns';
import { lookup } from 'node:dns/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';

const MAX_NAMES = 1000;
const MAX_REMEMBERED_MS = 24 * 3600_000;
const PATIENCE_MS = 250;

type Lookup = (name: string) => Promise<LookupAddress[]>;

/**
 * Resolves names with the system's resolver. Node runs only two such lookups at a time, so two names whose DNS servers
 * hang would hold up every other name. When a lookup is slow, the addresses that the name last had are used instead.
 */
export class NameResolver {
  readonly #lookup: Lookup;
  readonly #pending = new Map<string, Promise<LookupAddress[]>>();
  readonly #lastKnown = new LRUCache<string, LookupAddress[]>({ max: MAX_NAMES, ttl: MAX_REMEMBERED_MS });

  constructor(systemLookup: Lookup = (name) => lookup(name, { all: true })) {
    this.#lookup = systemLookup;
  }

  resolve(name: string): Promise<LookupAddress[]> {
    let fresh = this.#pending.get(name);
    if (!fresh) this.#pending.set(name, (fresh = this.#refresh(name)));
    const known = this.#lastKnown.get(name);
    return known ? Promise.race([fresh, sleep(PATIENCE_MS, known, { ref: false })]) : fresh;
  }

  #refresh(name: string): Promise<LookupAddress[]> {
    return this.#lookup(name)
      .then((addresses) => {
        this.#lastKnown.set(name, addresses);
        return addresses;
      })
      .finally(() => this.#pending.delete(name));
  }
}
