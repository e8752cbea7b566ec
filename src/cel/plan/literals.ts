import { fail } from '../errors.ts';
import type { Expression, Item, ListLiteral, MapLiteral, StructLiteral } from '../syntax/ast.ts';
import { MapBuilder } from '../values/maps.ts';
import { Struct } from '../values/struct.ts';
import { describeKey } from '../values/text.ts';
import type { PlainMap, Value } from '../values/value.ts';
import { constantStep, contentOf, type Evaluator, type OptionalEvaluator, type Step } from './step.ts';

type Plan = (node: Expression) => Step;

function planItem({ value, optional }: Item, plan: Plan): OptionalEvaluator {
  const step = plan(value);
  if (!optional) return step.run;
  return contentOf(step, (other) =>
    fail(`cannot initialize optional entry from non-optional value ${describeKey(other)}`),
  );
}

export function planList(node: ListLiteral, plan: Plan): Step {
  const items = node.items.map((item) => planItem(item, plan));
  return {
    run: (activation) => {
      const list: Value[] = [];
      for (const item of items) {
        const value = item(activation);
        if (value !== undefined) list.push(value);
      }
      return list;
    },
  };
}

function planEntries(entries: readonly (readonly [Evaluator, OptionalEvaluator])[]): Evaluator {
  return (activation) => {
    const builder = new MapBuilder();
    for (const [keyOf, valueOf] of entries) {
      const key = keyOf(activation);
      const value = valueOf(activation);
      if (value !== undefined) builder.set(key, value);
    }
    return builder.map;
  };
}

export function planMap(node: MapLiteral, plan: Plan): Step {
  return {
    run: planEntries(node.entries.map((entry) => [plan(entry.key).run, planItem(entry, plan)])),
  };
}

export function planStruct(name: string, node: StructLiteral, plan: Plan): Step {
  const fields = planEntries(node.fields.map((field) => [constantStep(field.name).run, planItem(field, plan)]));
  return { run: (activation) => new Struct(name, fields(activation) as PlainMap) };
}
