import { Counter, Gauge } from 'prom-client';
import type { Session } from '../../cluster/session.ts';
import { type QueueOptions, WorkQueue } from '../../cluster/work-queue.ts';
import { type Host, oncePerServer } from './host.ts';

const MIN_RETRY_LIMIT_MS = 30_000;
const RETRY_SPACING_MS = 50;

export function sessionOf(host: Host, signal: AbortSignal): Session {
  return { api: host.cluster.api, log: host.log, signal };
}

/** A queue that shows in the metrics. It replaces any of the same name, as from an earlier term as leader. */
export function measuredQueue(host: Host, signal: AbortSignal, options: QueueOptions): WorkQueue {
  const queue = new WorkQueue({ log: host.log, signal }, options);
  queuesOf(host).set(queue.name, queue);
  return queue;
}

/** The longest wait between two attempts. It grows with the backlog, so that stuck work costs few calls a second. */
export function retryLimitMs(backlog: number): number {
  return Math.max(MIN_RETRY_LIMIT_MS, backlog * RETRY_SPACING_MS);
}

/** Runs the work for one key one piece at a time, in the order in which it was asked for. */
export class KeyedLock {
  readonly #tails = new Map<string, Promise<unknown>>();

  run<T>(key: string, work: () => Promise<T>): Promise<T> {
    const tail = (this.#tails.get(key) ?? Promise.resolve()).then(work, work);
    const release = (): unknown => this.#tails.get(key) === tail && this.#tails.delete(key);
    this.#tails.set(key, tail);
    tail.then(release, release);
    return tail;
  }
}

const queuesOf = oncePerServer(({ registry }) => {
  const queues = new Map<string, WorkQueue>();
  const measure = (
    Metric: typeof Counter | typeof Gauge,
    name: string,
    help: string,
    read: (queue: WorkQueue) => number,
  ): void => {
    const collect = (): void => {
      metric.reset();
      for (const queue of queues.values()) metric.inc({ queue: queue.name }, read(queue));
    };
    const metric = new (Metric as typeof Gauge)({ name, help, labelNames: ['queue'], registers: [registry], collect });
  };
  measure(Gauge, 'thyra_queue_depth', 'Keys that are waiting, delayed or running.', (queue) => queue.depth);
  measure(
    Counter,
    'thyra_queue_drops_total',
    'Keys dropped by a full queue or after their last attempt.',
    (queue) => queue.drops,
  );
  measure(Counter, 'thyra_queue_retries_total', 'Failed attempts that were queued again.', (queue) => queue.retries);
  return queues;
});
