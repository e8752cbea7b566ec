// A quota or another webhook may refuse the reports of one namespace, at once or after a long wait. Once a write has
// failed there, that namespace gets one writer and one back-off, so that it takes no turns from the others.
import type { WorkQueue } from '../../cluster/work-queue.ts';
import type { Host } from '../framework/host.ts';
import { measuredQueue, retryLimitMs } from '../framework/queues.ts';

const CONCURRENCY = 4;
/** After this many failures in a row, the writes that have had no turn are taken to fail too. */
const FAILURES_BEFORE_STUCK = 3;

interface Lane {
  readonly untried: Set<string>;
  readonly failed: Set<string>;
  /** How many attempts in a row have failed. */
  failures: number;
}

/** Holds keys of the outbox by namespace, for as long as one of that namespace has failed. */
export class StuckWrites {
  readonly #lanes = new Map<string, Lane>();
  readonly #queue: WorkQueue;
  readonly #send: (key: string) => Promise<void>;

  constructor(host: Host, send: (key: string) => Promise<void>) {
    const lanes = this.#lanes;
    this.#send = send;
    this.#queue = measuredQueue(host, host.signal, {
      name: 'reports-stuck',
      concurrency: CONCURRENCY,
      get maxRetryMs() {
        return retryLimitMs(lanes.size);
      },
      work: (namespace) => this.#attempt(namespace),
    });
  }

  holds(namespace: string): boolean {
    return this.#lanes.has(namespace);
  }

  isStuck(namespace: string, key: string): boolean {
    const lane = this.#lanes.get(namespace);
    return lane !== undefined && (lane.failed.has(key) || lane.failures >= FAILURES_BEFORE_STUCK);
  }

  add(namespace: string, key: string): void {
    const lane = this.#lanes.get(namespace) ?? { untried: new Set(), failed: new Set(), failures: 0 };
    this.#lanes.set(namespace, lane);
    lane.failed.delete(key);
    lane.untried.add(key);
    this.#queue.add(namespace);
  }

  /** New keys go first, since the refusal may be of only some reports. The others take turns, with back-off. */
  async #attempt(namespace: string): Promise<void> {
    const lane = this.#lanes.get(namespace);
    const [key] = (lane?.untried.size ? lane.untried : lane?.failed) ?? [];
    if (!lane || key === undefined) return void this.#lanes.delete(namespace);
    const isRetry = !lane.untried.delete(key);
    try {
      await this.#send(key);
      lane.failed.delete(key);
      lane.failures = 0;
    } catch (error) {
      lane.failed.delete(key);
      lane.failed.add(key);
      lane.failures++;
      if (isRetry) throw error;
    }
    this.#queue.add(namespace);
  }
}
