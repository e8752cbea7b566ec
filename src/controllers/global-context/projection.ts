import { stopIfCostly } from '../../engine/pacer.ts';
import { takeTurn } from '../../pacing/pause.ts';
import { inSlices } from '../../pacing/slices.ts';
import { project, type EntrySpec } from '../../rules/global-context-entry.ts';
import type { Awaitable } from '../../runtime/ports.ts';
import { EvaluationError } from '../../values/errors.ts';
import { type Json, valueAt } from '../../values/json.ts';
import { markLasting } from '../../values/long-loops.ts';
import { type MeterListener, metered, unitsSpent } from '../../values/meter.ts';
import { inParts } from '../../values/parts.ts';

/** One slice may take this much, which is enough for a plain pass over the resources. */
const UNITS_FOR_A_RESOURCE = 15;
/** An expression counts its own steps afresh in each slice, so past this the other thread holds it to their limit. */
const MAX_UNITS = 100_000_000;

/** Computes a projection on another thread. It throws an EvaluationError only for a fault of the projection itself. */
export type ProjectElsewhere = (spec: EntrySpec, name: string, data: Json) => Promise<Json>;

type Known = { value: Awaitable<Json> } | EvaluationError;

/** One projection of an entry. It is computed when it is first read after a change, and never holds up other reviews. */
export class CachedProjection {
  readonly #spec: EntrySpec;
  readonly #name: string;
  readonly #load: () => Json;
  readonly #elsewhere: ProjectElsewhere;
  #known: Known | undefined;
  /** This resolves when all the jobs so far have ended. */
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
    const known = (this.#known ??= this.#computeAtOnce() ?? this.#computeLater());
    if (known instanceof EvaluationError) throw known;
    return known.value;
  }

  /** Call this when the data has changed. */
  forget(): void {
    this.#known = this.#waiting;
  }

  #computeAtOnce(): Known | undefined {
    try {
      const step = this.#slices(this.#load()).next();
      return step.done ? { value: step.value.result } : undefined;
    } catch (error) {
      return error instanceof EvaluationError ? error : undefined;
    }
  }

  async #computeSlowly(): Promise<Json> {
    this.#waiting = undefined;
    const data = this.#load();
    try {
      await takeTurn();
      return (await inSlices(this.#slices(data))).result;
    } catch (error) {
      if (error instanceof EvaluationError) throw error;
      return this.#elsewhere(this.#spec, this.#name, data);
    }
  }

  /**
   * To send 40,000 Pods to another thread takes seconds, and the reviews that read the projection would time out. So its
   * loops run here, in slices. This throws a plain Error if one slice is costly, or all of them are too much.
   */
  #slices(data: Json): Generator<void, { result: Json }> {
    const resources = Array.isArray(data) ? data : valueAt(data, ['items']);
    const allowed = UNITS_FOR_A_RESOURCE * (Array.isArray(resources) ? markLasting(resources).length : 0);
    let total = 0;
    return inParts(() => {
      const [before, started, stop] = [total, unitsSpent(), stopIfCostly()];
      const check: MeterListener = (units) => {
        total = before + unitsSpent() - started;
        if (total > MAX_UNITS) throw new Error('it is too costly');
        if (total - before > allowed) stop(units);
      };
      return metered(check, () => project(this.#spec, this.#name, data, { now: Date.now, random: Math.random }));
    });
  }

  #computeLater(): Known {
    const value = this.#line.then(() => this.#computeSlowly());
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
