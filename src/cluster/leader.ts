import type { Resource } from '../kube/resource.ts';
import { messageOf } from '../values/errors.ts';
import { tolerate } from './api-error.ts';
import { DEFAULT_LEASE_SECONDS, type LeaseOptions, LEASES, type LeaseSpec, microTime } from './lease.ts';
import type { Session } from './session.ts';
import { childController, pause } from './timing.ts';

// A leader that cannot renew stops well before another may start.
const TERM_SHARE = 2 / 3;
const TRIES_PER_LEASE = 8;

/**
 * Stands for election until the session's signal aborts, and calls `lead` at the start of each term with a signal
 * that aborts at its end. Resolves once the Lease is handed back, so await it before the client is closed.
 */
export async function campaign(
  session: Session,
  options: LeaseOptions,
  lead: (term: AbortSignal) => void,
): Promise<void> {
  const { log, signal } = session;
  const lock = new Lock(session, options);
  let term: AbortController | undefined;
  let expiry: NodeJS.Timeout | undefined;
  let lastFault: string | undefined;
  while (!signal.aborted) {
    const started = performance.now();
    const holds = await lock.take().catch((error: unknown) => {
      const level = messageOf(error) === lastFault ? 'debug' : 'warn';
      lastFault = messageOf(error);
      log[level]({ lease: options.name, error: lastFault }, 'could not take or renew the Lease');
    });
    if (holds !== undefined) lastFault = undefined;
    const remainingMs = lock.leaseMs * TERM_SHARE - (performance.now() - started);
    if (holds === false) term?.abort();
    if (holds && remainingMs > 0 && !signal.aborted) {
      clearTimeout(expiry);
      expiry = setTimeout(() => term?.abort(), remainingMs);
      if (!term || term.signal.aborted) {
        term = childController(signal);
        log.info({ lease: options.name }, 'became the leader');
        term.signal.addEventListener('abort', () => log.info({ lease: options.name }, 'stopped leading'));
        lead(term.signal);
      }
    }
    await pause(lock.leaseMs / TRIES_PER_LEASE, signal);
  }
  clearTimeout(expiry);
  await lock.release().catch((error: unknown) => log.debug({ error: messageOf(error) }, 'could not release the Lease'));
}

class Lock {
  readonly leaseMs: number;
  readonly #session: Session;
  readonly #identity: string;
  readonly #address: typeof LEASES & { namespace: string; name: string };
  #held: Resource | undefined;
  // Expiry is judged by how long this process has seen no change, so that clocks need not agree.
  #observed = { version: '', at: 0 };

  constructor(session: Session, { namespace, name, identity, leaseSeconds = DEFAULT_LEASE_SECONDS }: LeaseOptions) {
    this.leaseMs = leaseSeconds * 1000;
    this.#session = session;
    this.#identity = identity;
    this.#address = { ...LEASES, namespace, name };
  }

  async take(): Promise<boolean> {
    const { api } = this.#session;
    const { namespace, name } = this.#address;
    const limit = { timeoutMs: this.leaseMs / 3 };
    // A holder renews with one call. Until that succeeds, what it last wrote cannot be trusted again.
    const held = this.#held;
    this.#held = undefined;
    const lease = held ?? (await api.get(this.#address, limit));
    const old = (lease?.spec ?? {}) as LeaseSpec;
    const isOurs = old.holderIdentity === this.#identity;
    if (lease && old.holderIdentity && !isOurs && !this.#hasExpired(lease, old)) return false;
    const now = microTime();
    const spec = {
      holderIdentity: this.#identity,
      leaseDurationSeconds: Math.ceil(this.leaseMs / 1000),
      acquireTime: (isOurs && old.acquireTime) || now,
      renewTime: now,
      leaseTransitions: (old.leaseTransitions ?? 0) + (lease && !isOurs ? 1 : 0),
    };
    const write = lease
      ? api.replace(this.#address, { ...lease, spec }, limit)
      : api.create({ ...LEASES, namespace }, { metadata: { name }, spec });
    this.#held = await tolerate(write, 409);
    return this.#held !== undefined;
  }

  async release(): Promise<void> {
    if (!this.#held) return;
    const spec = { ...(this.#held.spec as LeaseSpec), holderIdentity: '' };
    await this.#session.api.replace(this.#address, { ...this.#held, spec }, { timeoutMs: this.leaseMs / 3 });
  }

  #hasExpired(lease: Resource, spec: LeaseSpec): boolean {
    const version = lease.metadata?.resourceVersion ?? '';
    if (version !== this.#observed.version) this.#observed = { version, at: performance.now() };
    return performance.now() - this.#observed.at > (spec.leaseDurationSeconds ?? DEFAULT_LEASE_SECONDS) * 1000;
  }
}
