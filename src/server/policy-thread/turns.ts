// A thread computes for one task at a time, and a task may take seconds. This decides whose turn is next, so that one
// sender, namespace or policy cannot crowd out the others: it is the task whose parties have lately used the thread least.
import { LRUCache } from 'lru-cache';
import { Overloaded } from '../../runtime/scheduler.ts';

const MAX_PARTIES = 10_000;
const USAGE_MILLISECONDS = 60_000;

/** One task's place. `parties` name those whom it works for, and each of them is charged for its time. */
export interface Seat {
  readonly parties: readonly string[];
}

interface Waiting {
  readonly granted: Promise<void>;
  grant(): void;
}

export class Turns {
  readonly #waiting = new Map<Seat, Waiting>();
  readonly #usage = new LRUCache<string, number>({ max: MAX_PARTIES, ttl: USAGE_MILLISECONDS });
  #holder: Seat | undefined;
  #since = 0;

  get holder(): Seat | undefined {
    return this.#holder;
  }

  /** Resolves at the seat's turn. A seat that has the turn keeps it, unless one that has used less is waiting. */
  take(seat: Seat, patience = Infinity): Promise<void> {
    const waiting = this.#waiting.get(seat) ?? this.#wait(seat, patience);
    if (!this.#holder || this.#holder === seat) this.#handOn();
    return waiting.granted;
  }

  release(seat: Seat): void {
    if (this.#holder === seat) this.#handOn();
  }

  #wait(seat: Seat, patience: number): Waiting {
    let grant!: () => void;
    const granted = new Promise<void>((resolve, reject) => {
      const giveUp = (): void => {
        this.#waiting.delete(seat);
        reject(new Overloaded(`costly work waited ${patience} ms for its thread`));
      };
      const timer = patience < Infinity ? setTimeout(giveUp, patience) : undefined;
      grant = () => resolve(clearTimeout(timer));
    });
    const waiting = { granted, grant };
    this.#waiting.set(seat, waiting);
    return waiting;
  }

  #handOn(): void {
    const now = performance.now();
    for (const party of this.#holder?.parties ?? []) {
      this.#usage.set(party, (this.#usage.get(party) ?? 0) + now - this.#since, { noUpdateTTL: true });
    }
    this.#since = now;
    this.#holder = undefined;
    let least = Infinity;
    for (const seat of this.#waiting.keys()) {
      const usage = seat.parties.reduce((sum, party) => sum + (this.#usage.get(party) ?? 0), 0);
      if (usage < least) [least, this.#holder] = [usage, seat];
    }
    if (!this.#holder) return;
    this.#waiting.get(this.#holder)?.grant();
    this.#waiting.delete(this.#holder);
  }
}
