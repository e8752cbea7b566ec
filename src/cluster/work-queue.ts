import { SLICE_MILLISECONDS, takeTurn } from '../pacing/pause.ts';
import { messageOf } from '../values/errors.ts';
import type { Session } from './session.ts';
import { backoff } from './timing.ts';

export interface QueueOptions {
  readonly name: string;
  /** If this throws, the key is tried again after a back-off. No key runs twice at once. */
  readonly work: (key: string) => Promise<void>;
  readonly concurrency?: number;
  /**
   * How many keys may be waiting, delayed or running. Past it a new key is dropped, so set it only where the caller
   * has another way to get the work done. A key names a stored object, so the cluster's size bounds the other queues.
   */
  readonly maxKeys?: number;
  /** By default a key is tried until it succeeds. */
  readonly maxAttempts?: number;
  readonly maxRetryMs?: number;
  /** This is called after each failed attempt. Attempts are counted from 1. */
  readonly onFailure?: (key: string, error: unknown, attempts: number) => void;
}

const FIRST_RETRY_MS = 100;
const MAX_RETRY_MS = 30_000;

interface Item {
  failures: number;
  running: boolean;
  /** Whether it was added while it ran. */
  again: boolean;
  delay?: { timer: NodeJS.Timeout; due: number } | undefined;
}

/** Runs work by key. A key that is added many times before it runs, runs once. */
export class WorkQueue {
  readonly name: string;
  drops = 0;
  retries = 0;
  readonly #session: Pick<Session, 'log' | 'signal'>;
  readonly #options: QueueOptions;
  readonly #items = new Map<string, Item>();
  readonly #waiting = new Set<string>();
  #workers = 0;

  constructor(session: Pick<Session, 'log' | 'signal'>, options: QueueOptions) {
    this.name = options.name;
    this.#session = session;
    this.#options = options;
    session.signal.addEventListener('abort', () => {
      for (const item of this.#items.values()) clearTimeout(item.delay?.timer);
      this.#items.clear();
      this.#waiting.clear();
    });
  }

  get depth(): number {
    return this.#items.size;
  }

  /** Gives false if the key was dropped. If a key is given several delays, the one that ends first counts. */
  add(key: string, delayMs = 0): boolean {
    if (this.#session.signal.aborted) return false;
    let item = this.#items.get(key);
    if (!item) {
      if (this.#items.size >= (this.#options.maxKeys ?? Infinity)) {
        this.drops++;
        return false;
      }
      this.#items.set(key, (item = { failures: 0, running: false, again: false }));
    }
    if (delayMs > 0) this.#delay(key, item, delayMs);
    else this.#wake(key, item);
    return true;
  }

  #delay(key: string, item: Item, delayMs: number): void {
    const due = performance.now() + delayMs;
    if (item.again || this.#waiting.has(key) || (item.delay && item.delay.due <= due)) return;
    clearTimeout(item.delay?.timer);
    item.delay = { due, timer: setTimeout(() => this.#wake(key, item), delayMs) };
  }

  #wake(key: string, item: Item): void {
    clearTimeout(item.delay?.timer);
    item.delay = undefined;
    if (item.running) {
      item.again = true;
      return;
    }
    this.#waiting.add(key);
    if (this.#workers >= (this.#options.concurrency ?? 1)) return;
    this.#workers++;
    setImmediate(() => void takeTurn().then(() => this.#drain()));
  }

  async #drain(): Promise<void> {
    let sliceEnd = performance.now() + SLICE_MILLISECONDS;
    // A Set's iterator skips what other workers have taken, and reaches what is added meanwhile.
    for (const key of this.#waiting) {
      this.#waiting.delete(key);
      await this.#run(key, this.#items.get(key)!);
      if (performance.now() < sliceEnd) continue;
      // Work that waits for nothing would otherwise go through the whole queue with no turn for reviews.
      await takeTurn();
      sliceEnd = performance.now() + SLICE_MILLISECONDS;
    }
    this.#workers--;
  }

  async #run(key: string, item: Item): Promise<void> {
    const { work, onFailure, maxAttempts = Infinity, maxRetryMs = MAX_RETRY_MS } = this.#options;
    const { log, signal } = this.#session;
    item.running = true;
    try {
      await work(key);
      item.failures = 0;
    } catch (error) {
      if (signal.aborted) return;
      const attempts = ++item.failures;
      log[attempts === 3 ? 'warn' : 'debug'](
        { queue: this.name, key, attempts, error: messageOf(error) },
        'work failed',
      );
      if (attempts < maxAttempts) {
        this.retries++;
        this.#delay(key, item, backoff(attempts, FIRST_RETRY_MS, maxRetryMs));
      } else {
        this.drops++;
      }
      onFailure?.(key, error, attempts);
    }
    item.running = false;
    if (signal.aborted) return;
    if (item.again) {
      item.again = false;
      this.#wake(key, item);
    } else if (!item.delay) {
      this.#items.delete(key);
    }
  }
}
