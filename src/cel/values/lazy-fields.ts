import type { EvaluationError } from '../../values/errors.ts';
import { loadVariable } from '../../values/limit-error.ts';
import type { Activation } from '../activation.ts';
import { fail, isAbsorbable } from '../errors.ts';
import { Opaque, type Value } from './value.ts';

interface Computed {
  evaluate(activation: Activation): Value;
}

const UNDER_WAY = Symbol('under way');

class Failure {
  readonly error: EvaluationError;

  constructor(error: EvaluationError) {
    this.error = error;
  }
}

/** The value of `variables`: each field is evaluated when it is first read, and at most once. */
export class LazyFields extends Opaque {
  readonly typeName: string;
  readonly #fields: ReadonlyMap<string, Computed>;
  readonly #activation: Activation;
  /** Names alternate with their values. There are few, and a Map would cost more than the policy does. */
  readonly #known: (Value | Failure | typeof UNDER_WAY | undefined)[] = [];

  constructor(typeName: string, fields: ReadonlyMap<string, Computed>, activation: Activation) {
    super();
    this.typeName = typeName;
    this.#fields = fields;
    this.#activation = activation;
  }

  override field(name: string): Value | undefined {
    const known = this.#known;
    let at = 0;
    while (at < known.length && known[at] !== name) at += 2;
    const earlier = at < known.length ? known[at + 1] : undefined;
    if (earlier === UNDER_WAY) return fail(`variable "${name}" depends on itself`);
    if (earlier instanceof Failure) throw earlier.error;
    if (earlier !== undefined) return earlier;
    const computed = this.#fields.get(name);
    if (!computed) return undefined;
    known[at] = name;
    known[at + 1] = UNDER_WAY;
    try {
      return (known[at + 1] = loadVariable(() => computed.evaluate(this.#activation)));
    } catch (error) {
      known[at + 1] = isAbsorbable(error) ? new Failure(error) : undefined;
      throw error;
    }
  }
}
