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
  /** A step that always gives an optional also gives its bare content, so that a chain allocates nothing. */
  readonly maybe?: OptionalEvaluator;
  /** A chain of optional fields keeps its start, so that the next field can join the same loop. */
  readonly chain?: { readonly from: OptionalEvaluator; readonly fields: readonly string[] };
}

/** Gives V8's single copy of a text, which it can look up as a key and compare by address. */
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
