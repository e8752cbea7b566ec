import type { RegistryDefaults } from '../kube/image-info.ts';
import { isObject, type Json, type JsonObject } from '../values/json.ts';
import { LimitError } from '../values/limit-error.ts';
import { meter } from '../values/meter.ts';

/** A top-level object whose keys are worked out when they are read. Whatever it throws passes through a query. */
export abstract class Root {
  abstract get(name: string): Json | undefined;
  abstract all(): JsonObject;
}

/** What the impure functions ask of their host. */
export interface QueryHost {
  /** Milliseconds since 1970. */
  now(): number;
  /** Gives a number from 0 up to but not including 1. */
  random(): number;
  /** The IP addresses of a host name, for `is_external_url`. */
  addressesOf?(host: string): readonly string[];
}

/** Gives undefined for a missing key, whose name it leaves in the run. */
export type QueryEvaluator = (value: Json | Root, run: QueryState) => Json | undefined;

const MAX_STEPS = 10_000_000;
const MAX_TEXT_LENGTH = 16 * 1024 * 1024;
const CHARACTERS_PER_STEP = 8;

/** The state of one run of one query. */
export class QueryState {
  readonly environment: QueryHost;
  readonly images: RegistryDefaults;
  missingKey = '';
  #steps = 0;

  constructor(environment: QueryHost, images: RegistryDefaults) {
    this.environment = environment;
    this.images = images;
  }

  spend(steps: number): void {
    this.#steps += steps;
    if (this.#steps > MAX_STEPS) throw new LimitError(`the expression takes more than the limit of ${MAX_STEPS} steps`);
    meter(steps);
  }

  /** Pays for one pass over a text or over the items of a list. */
  spendOnLength(value: unknown): void {
    if (typeof value === 'string') this.spend(Math.ceil(value.length / CHARACTERS_PER_STEP));
    else this.spend(Array.isArray(value) ? value.length : 1);
  }

  /** Pays for everything in a value, and so stops soon however often the value repeats its parts. */
  spendOnContents(value: Json): void {
    this.spendOnLength(value);
    if (Array.isArray(value)) for (const item of value) this.spendOnContents(item);
    // Object.values takes several times as long on a wide map, and nothing can interrupt it.
    else if (isObject(value)) for (const key of Object.keys(value)) this.spendOnContents(value[key] as Json);
  }
}

/** Call this before a text is built, so that an overlong one is never allocated. */
export function checkTextLength(length: number): void {
  if (length > MAX_TEXT_LENGTH)
    throw new LimitError(`a text is longer than the limit of ${MAX_TEXT_LENGTH} characters`);
}
