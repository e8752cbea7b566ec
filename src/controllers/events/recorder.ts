// Kubernetes Events tell of violations and of background work. `describe.ts` makes them from results, and this file
// writes them.
import { randomBytes } from 'node:crypto';
import { Counter, type Registry } from 'prom-client';
import type { Session } from '../../cluster/session.ts';
import { pause } from '../../cluster/timing.ts';
import type { Resource } from '../../kube/resource.ts';
import { messageOf } from '../../values/errors.ts';
import type { Observable } from '../framework/observable.ts';
import type { ClusterSettings } from '../settings/settings.ts';
import type { PolicyEvent } from './event.ts';

const MAX_QUEUED_EVENTS = 1000;
const MAX_EVENTS_A_SECOND = 25;
const MAX_BURST = 200;
const MAX_NOTE_BYTES = 1024;
const EVENTS = { group: 'events.k8s.io', version: 'v1', resource: 'events' };

export interface RecorderOptions {
  readonly name: string;
  readonly identity: string;
  /** Events with these reasons are not written. */
  readonly omitEvents: readonly string[];
}

/** Writes Events at a bounded rate from a bounded queue, so that a flood of violations cannot become one of writes. */
export class EventRecorder {
  readonly #session: Session;
  readonly #settings: Observable<ClusterSettings>;
  readonly #options: RecorderOptions;
  readonly #queue: PolicyEvent[] = [];
  #dropped = 0;
  #writing: Promise<void> | undefined;
  #nextTurn = 0;

  constructor(session: Session, settings: Observable<ClusterSettings>, registry: Registry, options: RecorderOptions) {
    this.#session = session;
    this.#settings = settings;
    this.#options = options;
    const dropped: Counter = new Counter({
      name: 'kyverno_events_dropped_total',
      help: 'Events lost to a full queue or a failed write. A review that finds the queue full counts once.',
      registers: [registry],
      collect: () => {
        dropped.inc(this.#dropped);
        this.#dropped = 0;
      },
    });
  }

  get wantsSuccesses(): boolean {
    return this.#settings.value.successEvents;
  }

  /** Takes the events that `describe` gives, and does not call it when the queue is full. */
  emit(describe: () => readonly PolicyEvent[]): void {
    if (this.#queue.length >= MAX_QUEUED_EVENTS) {
      this.#dropped++;
      return;
    }
    for (const event of describe()) if (this.#wants(event)) this.#queue.push(event);
    if (this.#queue.length > 0) this.#writing ??= this.#write();
  }

  /** Resolves when the queue is empty. */
  async flush(): Promise<void> {
    await this.#writing;
  }

  #wants({ reason, action, regarding }: PolicyEvent): boolean {
    const { successEvents, successEventActions: actions } = this.#settings.value;
    if (!regarding.name || this.#options.omitEvents.includes(reason)) return false;
    return reason !== 'PolicyApplied' || (successEvents && (actions.length === 0 || actions.includes(action)));
  }

  async #write(): Promise<void> {
    const { api, log, signal } = this.#session;
    const interval = 1000 / MAX_EVENTS_A_SECOND;
    do {
      const now = performance.now();
      this.#nextTurn = Math.max(this.#nextTurn, now - MAX_BURST * interval) + interval;
      await pause(Math.max(this.#nextTurn - now, 0), signal);
      const event = this.#queue.shift() as PolicyEvent;
      try {
        await api.create({ ...EVENTS, namespace: event.regarding.namespace || 'default' }, this.#bodyOf(event));
      } catch (error) {
        this.#dropped++;
        log.debug({ error: messageOf(error) }, 'could not write an Event');
      }
    } while (this.#queue.length > 0 && !signal.aborted);
    this.#writing = undefined;
  }

  #bodyOf({ source, reason, action, regarding, related, message }: PolicyEvent): Resource {
    const { name, identity } = this.#options;
    const stem =
      regarding.name
        .toLowerCase()
        .slice(0, 200)
        .match(/[a-z\d]+/g)
        ?.join('-') ?? 'event';
    return {
      metadata: { name: `${stem}.${randomBytes(8).toString('hex')}` },
      eventTime: new Date().toISOString().replace('Z', '000Z'),
      reportingController: `${name}-${source}`,
      reportingInstance: `${name}-${source}-${identity}`.slice(0, 128),
      type: reason === 'PolicyApplied' || reason === 'PolicySkipped' ? 'Normal' : 'Warning',
      note: shorten(message),
      reason,
      action,
      regarding,
      ...(related && { related }),
    };
  }
}

function shorten(message: string): string {
  if (Buffer.byteLength(message) <= MAX_NOTE_BYTES) return message;
  const { read } = new TextEncoder().encodeInto(message, new Uint8Array(MAX_NOTE_BYTES - 3));
  return `${message.slice(0, read)}...`;
}
