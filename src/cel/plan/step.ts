import type { Activation } from '../activation.ts';
import { Optional } from '../values/optional.ts';
import type { Value } from '../values/value.ts';

export type Evaluator = (activation: Activation) => Value;
export type OptionalEvaluator = (activation: Activation) => Value | undefined;

/** One node of an expression, compiled. */
export interface Step {
  readonly run: Evaluator;
  /** Its value, if that is known at compile time. */
  readonly constant?: Value;
  /** For a step that always gives an optional: the content alone, so that a chain of them allocates nothing. */
  readonly maybe?: OptionalEvaluator;
  /** For a chain of optional fields: where it starts, so that the next field can join one loop. */
  readonly chain?: { readonly from: OptionalEvaluator; readonly fields: readonly string[] };
}

/** The engine's one copy of a text, which is found as a key and compared by address. */
export function intern(text: string): string {
  return Object.keys({ [text]: 0 })[0] as string;
}

export function constantStep(value: Value): Step {
  const constant = typeof value === 'string' ? intern(value) : value;
  return { run: () => constant, constant };
}

export function optionalStep(maybe: OptionalEvaluator): Step {
  return { run: (activation) => Optional.of(maybe(activation)), maybe };
}

/** The content of a step that must give an optional. */
export function contentOf({ run, maybe }: Step, otherwise: (value: Value) => Value | undefined): OptionalEvaluator {
  if (maybe) return maybe;
  return (activation) => {
    const value = run(activation);
    return value instanceof Optional ? value.value : otherwise(value);
  };
}
