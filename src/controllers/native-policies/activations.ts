import { pause } from '../../cluster/timing.ts';
import type { NativeKind } from '../../convert/native/pair.ts';
import { messageOf } from '../../values/errors.ts';
import type { Host } from '../framework/host.ts';
import { probe } from './probe.ts';

const RETRY_MS = 15_000;

export interface ActivationState {
  isAsked: boolean;
  isActive: boolean;
  /** Why the last probe failed. */
  fault?: string;
}

/** Whether the API server runs what was last written for each policy. */
export class Activations {
  readonly #host: Host;
  readonly #signal: AbortSignal;
  readonly #changed: (key: string) => void;
  readonly #pending = new Map<string, ActivationState>();
  /** Policies that are written together share the probe that has yet to start. */
  readonly #next = new Map<NativeKind, Promise<void>>();
  readonly #last = new Map<NativeKind, Promise<unknown>>();

  constructor(host: Host, signal: AbortSignal, changed: (key: string) => void) {
    this.#host = host;
    this.#signal = signal;
    this.#changed = changed;
  }

  /** This is called before each write, since an earlier probe says nothing of it. */
  markUnconfirmed(key: string): void {
    this.#pending.set(key, { isAsked: false, isActive: false });
  }

  forget(key: string): void {
    this.#pending.delete(key);
  }

  /** This is called once all of a policy's objects are stored. It gives undefined if nothing is unconfirmed. */
  check(key: string, kind: NativeKind): Readonly<ActivationState> | undefined {
    const activation = this.#pending.get(key);
    if (activation && !activation.isAsked) void this.#confirm(key, kind, activation);
    return activation;
  }

  async #confirm(key: string, kind: NativeKind, activation: ActivationState): Promise<void> {
    activation.isAsked = true;
    try {
      await this.#nextProbe(kind);
      activation.isActive = true;
    } catch (error) {
      activation.fault = messageOf(error);
      this.#changed(key);
      await pause(RETRY_MS, this.#signal);
      activation.isAsked = false;
    }
    this.#changed(key);
  }

  #nextProbe(kind: NativeKind): Promise<void> {
    const start = (): Promise<void> => {
      this.#next.delete(kind);
      this.#signal.throwIfAborted();
      return probe(this.#host, kind, this.#signal);
    };
    const next = this.#next.get(kind) ?? Promise.allSettled([this.#last.get(kind)]).then(start);
    this.#next.set(kind, next);
    this.#last.set(kind, next);
    return next;
  }
}
