import { stopIfCostly } from '../../engine/pacer.ts';
import { project, type EntrySpec } from '../../rules/global-context-entry.ts';
import type { Awaitable } from '../../runtime/ports.ts';
import { EvaluationError } from '../../values/errors.ts';
import { type Json, valueAt } from '../../values/json.ts';
import { type MeterListener, metered, unitsSpent } from '../../values/meter.ts';

/** This is enough to pick a few fields of a resource, and to sort by them. */
const UNITS_FOR_A_RESOURCE = 100;

/** Computes a projection on another thread. It throws an EvaluationError only for a fault of the projection itself. */
export type ProjectElsewhere = (spec: EntrySpec, name: string, data: Json) => Promise<Json>;

type Known = { value: Awaitable<Json> } | EvaluationError;

/** One projection of an entry. It is computed when it is first read after a change, on another thread if it is costly. */
export class CachedProjection {
  readonly #spec: EntrySpec;
  readonly #name: string;
  readonly #load: () => Json;
  readonly #elsewhere: ProjectElsewhere;
  #known: Known | undefined;
  /** This resolves when the other thread has done all that it was given. */
  #line: Promise<unknown> = Promise.resolve();
  /** A job that has not loaded the data yet. It serves the readers of later changes too, so that jobs never pile up. */
  #waiting: Known | undefined;

  /** `load` gives the entry's data as it is at that moment. */
  constructor(spec: EntrySpec, name: string, load: () => Json, elsewhere: ProjectElsewhere) {
    this.#spec = spec;
    this.#name = name;
    this.#load = load;
    this.#elsewhere = elsewhere;
  }

  read(): Awaitable<Json> {
    const known = (this.#known ??= this.#computeHere() ?? this.#computeElsewhere());
    if (known instanceof EvaluationError) throw known;
    return known.value;
  }

  /** Call this when the data has changed. */
  forget(): void {
    this.#known = this.#waiting;
  }

  #computeHere(): Known | undefined {
    const sources = { now: Date.now, random: Math.random };
    try {
      const data = this.#load();
      return { value: metered(stopIfWorthMoving(data), () => project(this.#spec, this.#name, data, sources)) };
    } catch (error) {
      return error instanceof EvaluationError ? error : undefined;
    }
  }

  #computeElsewhere(): Known {
    const value = this.#line.then(() => {
      this.#waiting = undefined;
      return this.#elsewhere(this.#spec, this.#name, this.#load());
    });
    const job = { value };
    const settle = (known: Known | undefined): void => {
      if (this.#known === job) this.#known = known;
    };
    this.#line = value.then(
      (result) => settle({ value: result }),
      // If only the thread failed, the next reader tries again.
      (error: unknown) => settle(error instanceof EvaluationError ? error : undefined),
    );
    return (this.#waiting = job);
  }
}

/**
 * To send 40,000 Pods to another thread takes seconds, and a hundred times as long as one pass over them. The reviews
 * that read the projection would time out, so work that only grows with the number of resources stays here.
 */
function stopIfWorthMoving(data: Json): MeterListener {
  const resources = Array.isArray(data) ? data : valueAt(data, ['items']);
  const allowed = unitsSpent() + UNITS_FOR_A_RESOURCE * (Array.isArray(resources) ? resources.length : 0);
  const stop = stopIfCostly();
  return (units) => {
    if (unitsSpent() > allowed) stop(units);
  };
}
