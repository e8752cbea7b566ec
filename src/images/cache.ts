import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import { Outage } from './rejection.ts';
import { SingleFlight } from './single-flight.ts';

/** A signature that was deleted from its registry stops counting within this time. */
const CONFIRMATION_LIFE_MS = 60_000;
const MAX_CONFIRMATION_WAIT_MS = 2000;

/** The time until which an answer may be reused. Each piece of evidence that expires sooner shortens it. */
export class Validity {
  until: number;

  constructor(milliseconds: number) {
    this.until = Date.now() + milliseconds;
  }

  endBy(time: Date | number): void {
    this.until = Math.min(this.until, Number(time));
  }
}

interface Bounds<T> {
  readonly lifeMs: number;
  readonly maxEntries: number;
  readonly size?: { readonly max: number; readonly of: (value: T) => Promise<number> };
}

/** Keeps each answer while it is valid, and loads a missing one once for all who wait. It keeps no failure. */
export class ExpiringCache<T extends object> {
  readonly #lifeMs: number;
  readonly #size: Bounds<T>['size'];
  readonly #entries: LRUCache<string, { value: T; until: number; confirmedAt: number }>;
  readonly #loads = new SingleFlight();
  readonly #confirmations = new SingleFlight();

  constructor({ lifeMs, maxEntries, size }: Bounds<T>) {
    this.#lifeMs = lifeMs;
    this.#size = size;
    this.#entries = new LRUCache({ max: maxEntries, ...(size && { maxSize: size.max }) });
  }

  peek(key: string): T | undefined {
    const entry = this.#entries.get(key);
    return entry && Date.now() < entry.until ? entry.value : undefined;
  }

  async get(host: string, key: string, load: (validity: Validity) => Promise<T>): Promise<T> {
    return this.peek(key) ?? this.reload(host, key, load);
  }

  /**
   * Like `peek`, for an answer whose evidence can be withdrawn. Once a minute, the answer is loaded again before it is
   * used. If the host is down or slow, the answer stands while it is valid, so that an outage denies no known image.
   */
  confirmed(host: string, key: string, load: (validity: Validity) => Promise<T>): T | Promise<T> | undefined {
    const entry = this.#entries.get(key);
    if (!entry || Date.now() >= entry.until) return undefined;
    if (Date.now() < entry.confirmedAt + CONFIRMATION_LIFE_MS) return entry.value;
    return this.#confirmations.run(host, key, async () => {
      const fresh = this.reload(host, key, load).catch((error: unknown) => {
        if (error instanceof Outage) return entry.value;
        this.#entries.delete(key);
        throw error;
      });
      const value = await Promise.race([fresh, sleep(MAX_CONFIRMATION_WAIT_MS, entry.value, { ref: false })]);
      entry.confirmedAt = Date.now();
      return value;
    });
  }

  reload(host: string, key: string, load: (validity: Validity) => Promise<T>): Promise<T> {
    return this.#loads.run(host, key, async () => {
      const validity = new Validity(this.#lifeMs);
      const value = await load(validity);
      if (Date.now() >= validity.until) return value;
      const options = this.#size && { size: await this.#size.of(value) };
      this.#entries.set(key, { value, until: validity.until, confirmedAt: Date.now() }, options);
      return value;
    });
  }
}
