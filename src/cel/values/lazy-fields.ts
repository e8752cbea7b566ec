import type { EvaluationError } from '../../values/errors.ts';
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
  #known: Map<string, Value | Failure | typeof UNDER_WAY> | undefined;

  constructor(typeName: string, fields: ReadonlyMap<string, Computed>, activation: Activation) {
    super();
    this.typeName = typeName;
    this.#fields = fields;
    this.#activation = activation;
  }

  override field(name: string): Value | undefined {
    const known = (this.#known ??= new Map<string, Value | Failure | typeof UNDER_WAY>());
    const earlier = known.get(name);
    if (earlier === UNDER_WAY) return fail(`variable "${name}" depends on itself`);
    if (earlier instanceof Failure) throw earlier.error;
    if (earlier !== undefined) return earlier;
    const computed = this.#fields.get(name);
    if (!computed) return undefined;
    known.set(name, UNDER_WAY);
    try {
      const value = computed.evaluate(this.#activation);
      known.set(name, value);
      return value;
    } catch (error) {
      if (isAbsorbable(error)) known.set(name, new Failure(error));
      else known.delete(name);
      throw error;
    }
  }
}
