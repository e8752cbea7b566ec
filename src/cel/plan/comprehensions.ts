import type { EvaluationError } from '../../values/errors.ts';
import { isLongLoop, loopInParts } from '../../values/long-loops.ts';
import type { Activation } from '../activation.ts';
import { charge } from '../cost.ts';
import { fail, noSuchOverload } from '../errors.ts';
import type { Macro } from '../syntax/ast.ts';
import { sortByKeys } from '../values/compare.ts';
import { entriesOf, entryOf, isMap, keysOf, MapBuilder, type MapValue } from '../values/maps.ts';
import { describeKey } from '../values/text.ts';
import { Handle, isList, type Value } from '../values/value.ts';
import { absorb, raise } from './logic.ts';
import { notIterableMessage } from './wording.ts';
import { contentOf, optionalStep, type OptionalEvaluator, type Step } from './step.ts';

interface Loop {
  /** The first variable is kept in this slot, and a second one in the next. */
  readonly slot: number;
  readonly pairs: boolean;
  /** Each iteration costs this much. */
  readonly cost: number;
  readonly range: Step;
  readonly filter: Step | undefined;
  readonly body: Step;
}

export function planComprehension(macro: Macro, loop: Loop): Step {
  const { slot } = loop;
  const body = loop.body.run;
  const first = planLocal(slot, false).run;
  switch (macro) {
    case 'all':
    case 'exists':
      return quantifier(loop, macro === 'exists');
    case 'existsOne': {
      const matches = collect({ ...loop, filter: loop.body }, first);
      return { run: (activation) => matches(activation).length === 1 };
    }
    case 'filter':
      return { run: collect({ ...loop, filter: loop.body }, first) };
    case 'map':
    case 'transformList':
      return { run: collect(loop, body) };
    case 'sortBy': {
      const keyed = collect(loop, (activation) => [first(activation), body(activation)] as const);
      return { run: (activation) => sortByKeys(keyed(activation)) };
    }
    case 'transformMap':
      return mapOf(collect(loop, (activation) => [[first(activation), body(activation)] as const]));
    case 'transformMapEntry':
      return mapOf(
        collect(loop, (activation) => {
          const entries = body(activation);
          return isMap(entries) ? entriesOf(entries) : noSuchOverload();
        }),
      );
    case 'optMap':
      return optionalStep(withContent(loop, body));
    case 'optFlatMap':
      return optionalStep(withContent(loop, contentOf(loop.body, noSuchOverload)));
    case 'bind':
      return binding(loop);
  }
}

function itemsOf(range: Value): readonly Value[] {
  if (isList(range)) return range;
  return isMap(range) ? keysOf(range) : fail(notIterableMessage(range));
}

function enter({ locals }: Activation, { slot, pairs, cost }: Loop, range: Value, item: Value, at: number): void {
  charge(cost);
  if (pairs) {
    locals[slot] = isList(range) ? at : item;
    locals[slot + 1] = isList(range) ? item : (entryOf(range as MapValue, item) as Value);
  } else {
    locals[slot] = item;
  }
}

/** Plans `exists` or `all`. An error counts only if no item decides the result. */
function quantifier(loop: Loop, decisive: boolean): Step {
  const [rangeOf, test] = [loop.range.run, loop.body.run];
  return {
    run: (activation) => {
      const range = rangeOf(activation);
      const items = itemsOf(range);
      let fault: Value | EvaluationError | undefined;
      for (let at = 0; at < items.length; at++) {
        enter(activation, loop, range, items[at] as Value, at);
        let outcome: Value | EvaluationError;
        try {
          outcome = test(activation);
        } catch (error) {
          outcome = absorb(error);
        }
        if (outcome === decisive) return decisive;
        if (outcome !== !decisive && fault === undefined) fault = outcome;
      }
      return fault === undefined ? !decisive : raise(fault);
    },
  };
}

let plannedLoops = 0;

function collect<T>(loop: Loop, produce: (activation: Activation) => T): (activation: Activation) => T[] {
  const [rangeOf, filter] = [loop.range.run, loop.filter?.run];
  const key = `loop ${++plannedLoops}`;
  const pass = (activation: Activation, range: Value, items: readonly Value[], from: number, to: number): T[] => {
    const results: T[] = [];
    let fault: EvaluationError | undefined;
    for (let at = from; at < to; at++) {
      enter(activation, loop, range, items[at] as Value, at);
      try {
        const kept = filter ? filter(activation) : true;
        if (typeof kept !== 'boolean') noSuchOverload();
        if (kept && !fault) results.push(produce(activation));
      } catch (error) {
        if (!filter) throw error;
        // Kubernetes reports the filter's last error.
        fault = absorb(error);
      }
    }
    return fault ? raise(fault) : results;
  };
  return (activation) => {
    const range = rangeOf(activation);
    const items = itemsOf(range);
    // An inner loop may read the variables of an outer one, so its results cannot be remembered.
    if (loop.slot > 0 || !isLongLoop(items)) return pass(activation, range, items, 0, items.length);
    return loopInParts(items, key, (from, to) => pass(activation, range, items, from, to));
  };
}

function mapOf(groups: (activation: Activation) => (readonly (readonly [Value, Value])[])[]): Step {
  return {
    run: (activation) => {
      const builder = new MapBuilder();
      for (const [key, value] of groups(activation).flat()) {
        if (builder.has(key)) fail(`insert failed: key ${describeKey(key)} already exists`);
        builder.set(key, value);
      }
      return builder.map;
    },
  };
}

function withContent({ slot, range }: Loop, then: OptionalEvaluator): OptionalEvaluator {
  const content = contentOf(range, noSuchOverload);
  return (activation) => {
    const value = content(activation);
    if (value === undefined) return undefined;
    activation.locals[slot] = value;
    return then(activation);
  };
}

const FAULT = 'fault';

/** In `cel.bind`, a value that fails is an error only where the body reads it. */
function binding({ slot, range, body }: Loop): Step {
  return {
    run: (activation) => {
      try {
        activation.locals[slot] = range.run(activation);
      } catch (error) {
        activation.locals[slot] = new Handle(FAULT, absorb(error));
      }
      return body.run(activation);
    },
  };
}

export function planLocal(slot: number, mayFail: boolean): Step {
  if (!mayFail) return { run: (activation) => activation.locals[slot] as Value };
  return {
    run: (activation) => {
      const value = activation.locals[slot] as Value;
      return value instanceof Handle && value.typeName === FAULT ? raise(value.value) : value;
    },
  };
}
