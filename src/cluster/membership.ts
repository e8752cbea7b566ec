import { createHash } from 'node:crypto';
import { messageOf } from '../values/errors.ts';
import { tolerate } from './api-error.ts';
import { Cache } from './cache.ts';
import { DEFAULT_LEASE_SECONDS, type LeaseOptions, LEASES, type LeaseSpec, microTime } from './lease.ts';
import type { Session } from './session.ts';
import { childController, pause } from './timing.ts';

const GROUP_LABEL = 'thyra/member-of';
const NOTE_ANNOTATION = 'thyra/state';
export const RENEWALS_PER_LEASE = 3;
/** However often a note changes, a Lease is written at most once in this time. */
const MIN_RENEWAL_GAP_MS = 50;

/** Whether a key is this replica's to work on. */
export type Share = (key: string) => boolean;

/** Lets members tell each other something, in an annotation of their Leases. */
export interface Notes {
  own(): string;
  /** This member's Lease has been written. */
  renewed?(): void;
  /** Another member has come, gone or renewed its Lease. */
  changed?(): void;
  /** Another member has died with this note. Its Lease stays until this succeeds. */
  died?(note: string): Promise<void>;
}

interface Member {
  readonly note: string;
  readonly name: string;
  readonly version: string;
  readonly leaseMs: number;
  /** The time is taken from this process's clock, so the replicas' clocks need not agree. */
  readonly seenAt: number;
}

/** A group of replicas, which can divide keys. Each holds a Lease, and any removes the Lease of one that has died. */
export class Membership {
  readonly ready: Promise<void>;
  /** Resolves once the session has ended and the Lease is removed. */
  readonly left: Promise<void>;
  readonly #session: Session;
  readonly #options: LeaseOptions;
  readonly #own: string;
  readonly #members: Cache<Member>;
  readonly #notes: Notes | undefined;
  #share: Share;
  /** Aborts to cut short the wait for the next renewal. */
  #wait: AbortController | undefined;

  /** `onChange` is given the share as it was before. */
  constructor(session: Session, options: LeaseOptions, onChange: (previous: Share) => void, notes?: Notes) {
    const { namespace, name, identity } = options;
    this.#session = session;
    this.#options = options;
    this.#notes = notes;
    this.#own = `${name}-${createHash('sha256').update(identity).digest('hex').slice(0, 10)}`;
    this.#share = shareOf(this.#own, []);
    this.#members = new Cache<Member>(
      session,
      { ...LEASES, namespace, labelSelector: `${GROUP_LABEL}=${name}` },
      {
        project: ({ metadata, spec }) => ({
          name: metadata?.name ?? '',
          note: metadata?.annotations?.[NOTE_ANNOTATION] ?? '',
          version: metadata?.resourceVersion ?? '',
          leaseMs: ((spec as LeaseSpec).leaseDurationSeconds ?? DEFAULT_LEASE_SECONDS) * 1000,
          seenAt: performance.now(),
        }),
        onChange: (_, member, before) => {
          if ((member ?? before)?.name === this.#own) return;
          notes?.changed?.();
          if (member && before) return;
          const previous = this.#share;
          this.#share = shareOf(
            this.#own,
            this.#members.values().map((each) => each.name),
          );
          onChange(previous);
        },
      },
    );
    this.ready = this.#members.ready;
    this.left = this.#renew();
  }

  owns(key: string): boolean {
    return this.#share(key);
  }

  othersNotes(): string[] {
    return this.#members.values().flatMap(({ name, note }) => (name === this.#own ? [] : note));
  }

  /** Writes the Lease now, so that the others see a new note. */
  renewSoon(): void {
    this.#wait?.abort();
  }

  async #renew(): Promise<void> {
    const { api, log, signal } = this.#session;
    const { namespace, name, identity, leaseSeconds = DEFAULT_LEASE_SECONDS } = this.#options;
    const address = { ...LEASES, namespace, name: this.#own };
    let hasWarned = false;
    const report = (error: unknown): void => {
      log[hasWarned ? 'debug' : 'warn']({ lease: this.#own, error: messageOf(error) }, 'could not write a Lease');
      hasWarned = true;
    };
    let reachableSince = performance.now();
    while (!signal.aborted) {
      const spec = { holderIdentity: identity, leaseDurationSeconds: Math.ceil(leaseSeconds), renewTime: microTime() };
      const annotations = this.#notes && { [NOTE_ANNOTATION]: this.#notes.own() };
      const metadata = { name: this.#own, labels: { [GROUP_LABEL]: name }, ...(annotations && { annotations }) };
      const wait = (this.#wait = childController(signal));
      try {
        await api.patch(address, 'apply', { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease', metadata, spec });
        this.#notes?.renewed?.();
        await this.#removeDead(reachableSince);
      } catch (error) {
        // The others could not renew either.
        reachableSince = performance.now();
        report(error);
      }
      await pause(MIN_RENEWAL_GAP_MS, signal);
      await pause((leaseSeconds * 1000) / RENEWALS_PER_LEASE - MIN_RENEWAL_GAP_MS, wait.signal);
      wait.abort();
    }
    await api.delete(address).catch(report);
  }

  async #removeDead(reachableSince: number): Promise<void> {
    for (const { name, version, leaseMs, seenAt, note } of this.#members.values()) {
      if (performance.now() - Math.max(seenAt, reachableSince) <= leaseMs) continue;
      if (note) await this.#notes?.died?.(note);
      const address = { ...LEASES, namespace: this.#options.namespace, name };
      await tolerate(this.#session.api.delete(address, { preconditions: { resourceVersion: version } }), 409);
    }
  }
}

/** Rendezvous hashing: when a member comes or goes, only its own keys move. */
export function shareOf(own: string, members: readonly string[]): Share {
  const others = members.filter((member) => member !== own);
  const score = (member: string, key: string): string => createHash('sha1').update(`${member} ${key}`).digest('hex');
  return (key) => {
    if (others.length === 0) return true;
    const ours = score(own, key);
    return others.every((other) => score(other, key) < ours);
  };
}
