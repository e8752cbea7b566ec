import { Budget } from './cost.ts';
import type { Value } from './values/value.ts';

/** The value of each declared variable. A getter makes one lazy. */
export type Bindings = Readonly<Record<string, Value | undefined>>;

export interface Sources {
  /** Milliseconds since the epoch. */
  now(): number;
  /** Uniform in [0, 1). */
  random(): number;
}

const NO_LOCALS: Value[] = [];

/** What programs read while they run. All that run with one activation share its cost budget. */
export class Activation<Host = unknown> {
  readonly bindings: Bindings;
  readonly sources: Sources;
  /** The caller keeps here whatever its own libraries need. */
  readonly host: Host;
  /** The variables of the macros in the program that is running. */
  locals = NO_LOCALS;
  readonly budget = new Budget();

  constructor(bindings: Bindings, sources: Sources, host: Host) {
    this.bindings = bindings;
    this.sources = sources;
    this.host = host;
  }
}
