import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import { FairLine } from '../../pacing/fair-line.ts';
import { messageOf } from '../../values/errors.ts';
import { Outage } from '../rejection.ts';
import type { HttpResponse, ImageSettings, Send } from '../settings.ts';

const MAX_REQUEST_MS = 8000;
/** How long a request waits for a host that has gone silent, and how long a host counts as silent with no new request. */
const MAX_SILENT_HOST_MS = 1500;
const SILENCE_MEMORY_MS = 60_000;
const MAX_REMEMBERED_HOSTS = 1000;
const MAX_REQUESTS_PER_HOST = 12;
const MAX_RETRIES = 3;
const FIRST_BACKOFF_MS = 200;
const RETRIED = new Set([408, 429, 500, 502, 503, 504]);

export type RegistryRequest = Omit<Parameters<Send>[0], 'timeoutMs'>;

export interface Http {
  send(request: RegistryRequest): Promise<HttpResponse>;
}

/** The connection failed before the time was up. */
export class Unreachable extends Outage {}

/** The response was larger than the request allowed. */
export class Oversized extends Outage {}

/** The server answered 501, so it will never do what was asked. */
export class NotImplemented extends Outage {}

/** Retries requests and limits those under way. No limit is shared, so a slow host cannot hold up another. */
export class Traffic implements Http {
  readonly #send: Send;
  readonly #timeoutMs: number;
  readonly #byHost = new Map<string, { readonly line: FairLine; users: number }>();
  readonly #answeredAt = new LRUCache<string, number>({ max: MAX_REMEMBERED_HOSTS });
  /** The hosts that have answered nothing for the whole time limit of a request. */
  readonly #silent = new LRUCache<string, true>({ max: MAX_REMEMBERED_HOSTS, ttl: SILENCE_MEMORY_MS });

  constructor({ send, requestTimeoutMs = MAX_REQUEST_MS }: ImageSettings) {
    this.#send = send;
    this.#timeoutMs = requestTimeoutMs;
  }

  /**
   * A request to a silent host fails early, so that the host does not use up the time of every review. The request goes
   * on in the background, and an answer clears the mark.
   */
  async send(request: RegistryRequest): Promise<HttpResponse> {
    const { host } = new URL(request.url);
    const sent = this.#withRetries(request, host);
    if (this.#silent.has(host)) {
      const isLate = await Promise.race([sent.then(() => false), sleep(MAX_SILENT_HOST_MS, true, { ref: false })]);
      if (isLate && this.#silent.has(host)) throw new Outage(`${host} has stopped answering`);
    }
    return sent;
  }

  /** One time limit covers the wait for a turn and the retries. A server that stays busy or broken is an Outage. */
  async #withRetries(request: RegistryRequest, host: string): Promise<HttpResponse> {
    const deadline = performance.now() + this.#timeoutMs;
    for (let attempt = 0; ; attempt++) {
      const response = await this.#inTurn(host, () => this.#once(request, host, deadline));
      if (!RETRIED.has(response.status) && response.status < 500) return response;
      const wait = retryAfter(response) || FIRST_BACKOFF_MS * 2 ** attempt * (0.5 + Math.random());
      if (!RETRIED.has(response.status) || attempt === MAX_RETRIES || performance.now() + wait >= deadline) {
        throw new (response.status === 501 ? NotImplemented : Outage)(
          `${host} answered with status ${response.status}`,
        );
      }
      await sleep(wait);
    }
  }

  async #inTurn(host: string, send: () => Promise<HttpResponse>): Promise<HttpResponse> {
    const queue = this.#byHost.get(host) ?? { line: new FairLine(), users: 0 };
    this.#byHost.set(host, queue);
    if (++queue.users > MAX_REQUESTS_PER_HOST) await queue.line.join();
    try {
      return await send();
    } finally {
      queue.line.admitNext();
      if (--queue.users === 0) this.#byHost.delete(host);
    }
  }

  async #once(request: RegistryRequest, host: string, deadline: number): Promise<HttpResponse> {
    const timeoutMs = Math.ceil(deadline - performance.now());
    const late = `${host} did not answer within the limit of ${this.#timeoutMs} ms`;
    if (timeoutMs <= 0) throw new Outage(late);
    try {
      const response = await this.#send({ ...request, timeoutMs });
      this.#answeredAt.set(host, performance.now());
      this.#silent.delete(host);
      return response;
    } catch (error) {
      // A timer may fire a little before the clock agrees.
      if (performance.now() >= deadline - 5) {
        if ((this.#answeredAt.get(host) ?? -Infinity) < deadline - this.#timeoutMs) this.#silent.set(host, true);
        throw new Outage(late);
      }
      const { name, code, reason } = error as { name?: string; code?: string; reason?: string };
      // OpenSSL's whole message names its own source files.
      const message = `${host}: ${reason ?? (messageOf(error) || code)}`;
      if (name === 'OversizedError') throw new Oversized(message);
      throw code ? new Unreachable(message) : new Outage(message);
    }
  }
}

function retryAfter({ headers }: HttpResponse): number {
  const text = String(headers['retry-after'] ?? '');
  return Math.max(Number(text) * 1000 || Date.parse(text) - Date.now() || 0, 0);
}
