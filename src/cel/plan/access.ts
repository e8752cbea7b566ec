import { fail } from '../errors.ts';
import { entryOf, isMap } from '../values/maps.ts';
import { numberIn, wholeNumberIn } from '../values/numbers.ts';
import { Optional } from '../values/optional.ts';
import { describeKey } from '../values/text.ts';
import { isList, isPlainMap, Opaque, typeNameOf, type Value } from '../values/value.ts';
import { intern, optionalStep, type OptionalEvaluator, type Step } from './step.ts';

/** Gives undefined if the key is absent. As in Kubernetes, every key is absent from null or a scalar. */
function find(container: Value, key: Value): Value | undefined {
  if (container instanceof Opaque && container.field && typeof key === 'string') return container.field(key);
  if (isList(container)) {
    const index = wholeNumberIn(key);
    if (index !== undefined) return container[Number(index)];
    if (numberIn(key) !== undefined) fail(`unsupported index value ${describeKey(key)} in list`);
    return fail(`unsupported index type '${typeNameOf(key)}' in list`);
  }
  if (isMap(container)) return entryOf(container, key);
  if (container instanceof Optional) return container.value === undefined ? undefined : find(container.value, key);
  return undefined;
}

function read(container: Value, key: Value): Value {
  const value = find(container, key);
  if (container instanceof Optional) return Optional.of(value);
  if (value !== undefined) return value;
  return fail(`${isList(container) ? 'index out of bounds' : 'no such key'}: ${describeKey(key)}`);
}

/** Whether a plain object can be asked for the name directly: one that it inherits would pass for an entry. */
function isOrdinary(name: string): boolean {
  return !(name in Object.prototype);
}

function optionalField(operand: Step, name: string): Step & { maybe: OptionalEvaluator } {
  const from = operand.chain?.from ?? operand.maybe ?? operand.run;
  const fields = [...(operand.chain?.fields ?? []), intern(name)];
  const ordinary = fields.every(isOrdinary);
  const maybe: OptionalEvaluator = (activation) => {
    let value = from(activation);
    for (let at = 0; at < fields.length && value !== undefined; at++) {
      const field = fields[at] as string;
      value = ordinary && isPlainMap(value) ? value[field] : find(value, field);
    }
    return value;
  };
  return { ...optionalStep(maybe), maybe, chain: { from, fields } };
}

export function planSelect(operand: Step, name: string, optional: boolean): Step {
  if (optional || operand.maybe) return optionalField(operand, name);
  const from = operand.run;
  const field = intern(name);
  const ordinary = isOrdinary(name);
  return {
    run: (activation) => {
      const container = from(activation);
      const value = ordinary && isPlainMap(container) ? container[field] : undefined;
      return value === undefined ? read(container, field) : value;
    },
  };
}

export function planHas(operand: Step, name: string): Step {
  const field = optionalField(operand, name).maybe;
  return { run: (activation) => field(activation) !== undefined };
}

export function planIndex(operand: Step, key: Step, optional: boolean): Step {
  if (typeof key.constant === 'string') return planSelect(operand, key.constant, optional);
  const { run, maybe } = operand;
  if (!optional && !maybe) return { run: (activation) => read(run(activation), key.run(activation)) };
  const from = maybe ?? run;
  return optionalStep((activation) => {
    const container = from(activation);
    return container === undefined ? undefined : find(container, key.run(activation));
  });
}
