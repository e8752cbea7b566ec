// Compiling is synchronous, and a large policy takes long. So a compiler marks its parts: each rule, CEL expression and
// regular expression. A server stops between two parts, lets reviews have a turn, and starts again with the finished
// parts remembered, as the engine does around a lookup.
import { LimitError } from './limit-error.ts';
import { meter, metered, unitsSpent } from './meter.ts';

/** A part can pause only between its stages, and one of this size takes about 50 ms. */
export const MAX_PART_UNITS = 500_000;
const SLICE_MILLISECONDS = 10;
/** A slice is at least this share of the time so far. So the work ends even if it never finds its parts again. */
const MIN_SHARE_OF_TIME = 1 / 200;

/** It is not an Error, so code that catches only its own errors lets it pass. */
const STOP = Symbol('stop');

export interface PartLimits {
  /** The units of work for one part, without those of the parts within it. */
  readonly part: number;
  readonly total: number;
}

let current: Attempt | undefined;

/** Gives what `make` does, which must be the same whenever `owner` and `key` are. `name` is for messages. */
export function part<T>(owner: object, key: string, name: string, make: () => T): T {
  return current ? current.part(owner, key, name, make) : make();
}

/** As `part`, for one stage of the running part. There may be a pause before it, but its units count as that part's. */
export function stage<T>(owner: object, key: string, make: () => T): T {
  return current ? current.stage(owner, key, make) : make();
}

export function isInParts(): boolean {
  return current !== undefined;
}

/** A compiler reports whatever it catches as a fault, and so must call this first. */
export function rethrowStop(): void {
  if (current?.stop) throw STOP;
}

/** Runs `work` as often as it takes, and yields after each slice of time. Throws a LimitError past `limits`. */
export function* inParts<T>(work: () => T, limits?: PartLimits): Generator<void, { result: T; units: number }> {
  const memory: Memory = { parts: new Map(), units: 0, milliseconds: 0 };
  for (;;) {
    const attempt = (current = new Attempt(memory, limits));
    try {
      const result = metered(limits && (() => attempt.checkLimits()), work);
      if (!attempt.stop) return { result, units: memory.units };
    } catch (error) {
      if (!attempt.stop) throw error;
    } finally {
      current = undefined;
    }
    if (attempt.stop !== 'pause') throw attempt.stop;
    yield;
  }
}

type Finished = { value: unknown; units?: number } | { error: unknown };

interface Memory {
  readonly parts: Map<object, Map<string, Finished>>;
  units: number;
  milliseconds: number;
}

class Attempt {
  stop: 'pause' | LimitError | undefined;
  readonly #memory: Memory;
  readonly #limits: PartLimits | undefined;
  readonly #started = performance.now();
  #sliceEnd = Infinity;
  #hasFinishedOne = false;
  #running = { name: 'the policy', unitsAtStart: unitsSpent() };

  constructor(memory: Memory, limits: PartLimits | undefined) {
    this.#memory = memory;
    this.#limits = limits;
  }

  part<T>(owner: object, key: string, name: string, make: () => T): T {
    return this.#once(owner, key, () => this.#make(name, make)) as T;
  }

  stage<T>(owner: object, key: string, make: () => T): T {
    return this.#once(owner, key, () => {
      const { unitsAtStart } = this.#running;
      const started = unitsSpent();
      const value = make();
      rethrowStop();
      // A part within this stage has paid for itself, and has moved the running part's start by as much.
      return { value, units: unitsSpent() - started - (this.#running.unitsAtStart - unitsAtStart) };
    }) as T;
  }

  #once(owner: object, key: string, make: () => Finished): unknown {
    const { parts } = this.#memory;
    let finished = parts.get(owner)?.get(key);
    if (!finished) {
      if (this.#isSliceOver()) this.stop ??= 'pause';
      rethrowStop();
      finished = make();
      this.#hasFinishedOne = true;
      parts.set(owner, (parts.get(owner) ?? new Map<string, Finished>()).set(key, finished));
    } else if ('units' in finished) {
      meter(finished.units ?? 0);
    }
    if ('error' in finished) throw finished.error;
    return finished.value;
  }

  checkLimits(): void {
    const { name, unitsAtStart } = this.#running;
    const { part: most = Infinity, total = Infinity } = this.#limits ?? {};
    if (unitsSpent() - unitsAtStart > most) {
      this.stop ??= new LimitError(`${name} takes more than the limit of ${most} steps to compile`);
    } else if (this.#memory.units > total) {
      this.stop ??= new LimitError(`the policy takes more than the limit of ${total} steps to compile`);
    }
    rethrowStop();
  }

  /** An attempt spends at least as long on new parts as it took to get back to them, or few would ever be finished. */
  #isSliceOver(): boolean {
    const now = performance.now();
    const spent = now - this.#started;
    if (!this.#hasFinishedOne) {
      this.#sliceEnd = now + Math.max(spent, SLICE_MILLISECONDS, this.#memory.milliseconds * MIN_SHARE_OF_TIME);
    }
    if (now <= this.#sliceEnd) return false;
    if (!this.stop) this.#memory.milliseconds += spent;
    return true;
  }

  #make(name: string, make: () => unknown): Finished {
    const outer = this.#running;
    const started = unitsSpent();
    this.#running = { name, unitsAtStart: started };
    let finished: Finished;
    try {
      finished = { value: make() };
    } catch (error) {
      finished = { error };
    }
    this.#memory.units += this.stop ? 0 : unitsSpent() - this.#running.unitsAtStart;
    this.checkLimits();
    this.#running = { name: outer.name, unitsAtStart: outer.unitsAtStart + unitsSpent() - started };
    return finished;
  }
}
