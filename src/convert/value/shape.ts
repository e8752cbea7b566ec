import { fieldSchema, type Schema } from '../../kube/openapi.ts';
import { EvaluationError } from '../../values/errors.ts';
import { deepEqual, type Json } from '../../values/json.ts';
import { randomText } from '../../values/text/random.ts';

/**
 * Records which fields of an input a rule reads, and which values it compares them with. The self-check makes its
 * resources from this.
 */
export class InputShape {
  readonly schema: Schema | undefined;
  readonly fields = new Map<string, InputShape>();
  readonly samples: Json[] = [];
  items: InputShape | undefined;

  constructor(schema?: Schema) {
    this.schema = schema;
  }

  field(key: string): InputShape {
    const shape = this.fields.get(key) ?? new InputShape(fieldSchema(this.schema, key));
    this.fields.set(key, shape);
    return shape;
  }

  item(): InputShape {
    return (this.items ??= new InputShape(this.schema?.items));
  }

  /** A shape that stands for a list of this value alone, so that what is read of its item is read of the value. */
  inList(): InputShape {
    const list = new InputShape({ type: 'array', items: this.schema });
    list.items = this;
    return list;
  }

  /** A shape that stands for the keys of this map: its samples become fields. */
  keys(): InputShape {
    const keys = new InputShape({ type: 'string' });
    keys.add = (samples) => {
      for (const key of samples) if (typeof key === 'string' && key) this.field(key);
    };
    return keys;
  }

  addMatching(pattern: string): void {
    const random = seeded(pattern.length);
    try {
      this.add([randomText(pattern, random), randomText(pattern, random)]);
    } catch (error) {
      if (!(error instanceof EvaluationError)) throw error;
    }
  }

  add(samples: readonly Json[]): void {
    for (const sample of samples)
      if (!this.samples.some((known) => deepEqual(known, sample))) this.samples.push(sample);
  }
}

/** Values on either side of an operand: a number, a quantity, a duration or a text with wildcards. */
export function samplesAround(operand: Json): Json[] {
  if (typeof operand === 'number') return [operand, operand - 1, operand + 1];
  if (typeof operand === 'boolean') return [true, false];
  if (typeof operand !== 'string') return Array.isArray(operand) ? operand.flatMap(samplesAround) : [];
  const [, digits, unit] = /^(\d+(?:\.\d+)?)([A-Za-z]{0,2})$/.exec(operand) ?? [];
  if (digits) return [0, -1, 1].map((step) => `${Math.max(Number(digits) + step, 0)}${unit}`);
  return [spellWildcard(operand), operand.replaceAll('*', '').replaceAll('?', 'x'), `x${spellWildcard(operand)}x`];
}

export function spellWildcard(pattern: string): string {
  return pattern.replaceAll('*', 'xy').replaceAll('?', 'z');
}

/** Returns a Lehmer generator, which gives the same numbers from 0 up to 1 on every run. */
export function seeded(seed: number): () => number {
  const modulus = 2 ** 31 - 1;
  let state = (seed * 7919 + 104_729) % modulus || 1;
  return () => (state = (state * 48_271) % modulus) / modulus;
}
