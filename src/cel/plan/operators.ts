import { charge } from '../cost.ts';
import { noSuchOverload } from '../errors.ts';
import { equals } from '../values/compare.ts';
import { Optional } from '../values/optional.ts';
import { isList, type Value } from '../values/value.ts';
import type { PlannedCall } from './calls.ts';
import { contentOf, optionalStep, type Evaluator, type Step } from './step.ts';

/**
 * The calls that do not evaluate all their arguments, and short cuts for the commonest of the others. A short cut
 * leaves what it does not cover to `general`, the call as its library defines it.
 */
export function planOperator(name: string, args: readonly Step[], general: PlannedCall): Step | undefined {
  const [first, second, third] = args;
  if (!first) return undefined;
  const { run: left, maybe } = first;
  if (!second) {
    if (name === '!_') return negation(left);
    if (name === 'hasValue' && maybe) return { run: (activation) => maybe(activation) !== undefined };
    if (name === 'size') return size(left, general);
    return name === 'dyn' ? first : undefined;
  }
  if (third) return name === '_?_:_' ? conditional(left, second.run, third.run) : undefined;
  switch (name) {
    case '_==_':
    case '_!=_':
      return equality(first, second, name === '_==_');
    case '_<_':
    case '_>=_':
      return ordering(left, second.run, general, 1, name === '_<_');
    case '_>_':
    case '_<=_':
      return ordering(left, second.run, general, -1, name === '_>_');
    case '@in':
      return membership(left, second.constant);
    case '_+_':
      return addition(left, second.run, general);
    case 'orValue':
      return orValue(first, second.run);
    case 'or':
      return or(first, second);
    default:
      return undefined;
  }
}

function negation(operand: Evaluator): Step {
  return {
    run: (activation) => {
      const value = operand(activation);
      return typeof value === 'boolean' ? !value : noSuchOverload();
    },
  };
}

function conditional(test: Evaluator, whenTrue: Evaluator, whenFalse: Evaluator): Step {
  return {
    run: (activation) => {
      const value = test(activation);
      if (value === true) return whenTrue(activation);
      return value === false ? whenFalse(activation) : noSuchOverload();
    },
  };
}

function equalsOnlyItself(value: Value | undefined): boolean {
  return typeof value === 'string' || typeof value === 'boolean' || value === null;
}

function equality({ run: left }: Step, { run: right, constant }: Step, wanted: boolean): Step {
  if (equalsOnlyItself(constant)) return { run: (activation) => (left(activation) === constant) === wanted };
  return { run: (activation) => equals(left(activation), right(activation)) === wanted };
}

function size(operand: Evaluator, general: PlannedCall): Step {
  return {
    run: (activation) => {
      const value = operand(activation);
      return isList(value) ? value.length : general.apply(activation, [value]);
    },
  };
}

/** Whether `left < right` is as `wanted`. A direction of -1 turns that into `left > right`. */
function ordering(left: Evaluator, right: Evaluator, general: PlannedCall, direction: number, wanted: boolean): Step {
  return {
    run: (activation) => {
      const a = left(activation);
      const b = right(activation);
      if (!Number.isSafeInteger(a) || !Number.isSafeInteger(b)) return general.apply(activation, [a, b]);
      return (a as number) * direction < (b as number) * direction === wanted;
    },
  };
}

function membership(item: Evaluator, list: Value | undefined): Step | undefined {
  if (!isList(list) || !list.every(equalsOnlyItself)) return undefined;
  const members = new Set(list);
  return { run: (activation) => members.has(item(activation)) };
}

function addition(left: Evaluator, right: Evaluator, general: PlannedCall): Step {
  return {
    run: (activation) => {
      const a = left(activation);
      const b = right(activation);
      if (!isList(a) || !isList(b)) return general.apply(activation, [a, b]);
      if (b.length === 0) return a;
      if (a.length === 0) return b;
      charge(a.length + b.length);
      return a.concat(b);
    },
  };
}

/** As in Kubernetes and Kyverno, a receiver that turns out not to be an optional is the result. */
function orValue(receiver: Step, fallback: Evaluator): Step {
  const content = contentOf(receiver, (value) => value);
  return {
    run: (activation) => {
      const value = content(activation);
      return value === undefined ? fallback(activation) : value;
    },
  };
}

function or({ run: left, maybe: first }: Step, { run: right, maybe: second }: Step): Step {
  if (first && second) {
    return optionalStep((activation) => {
      const value = first(activation);
      return value === undefined ? second(activation) : value;
    });
  }
  return {
    run: (activation) => {
      const value = left(activation);
      return value === Optional.none ? right(activation) : value;
    },
  };
}
