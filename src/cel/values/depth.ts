import { MAX_VALUE_DEPTH, VALUE_TOO_DEEP } from '../../values/json/size.ts';
import { meter } from '../../values/meter.ts';
import { CostLimitError } from '../errors.ts';
import { entriesOf, isMap } from './maps.ts';
import { Optional } from './optional.ts';
import { Struct } from './struct.ts';
import { isList, type Value } from './value.ts';

const depths = new WeakMap<object, number>();

/** Refuses a value that is too deep to be compared or written out. */
export function checkDepth(value: Value): Value {
  depthOf(value, MAX_VALUE_DEPTH);
  return value;
}

function depthOf(value: Value | undefined, levelsLeft: number): number {
  if (typeof value !== 'object' || value === null) return 0;
  let depth = depths.get(value);
  if (depth === undefined) {
    const parts = partsOf(value);
    if (!parts) return 0;
    if (levelsLeft === 0) throw new CostLimitError(VALUE_TOO_DEEP);
    meter(parts.length);
    depth = 1 + parts.reduce<number>((most, part) => Math.max(most, depthOf(part, levelsLeft - 1)), 0);
    depths.set(value, depth);
  }
  if (depth > levelsLeft) throw new CostLimitError(VALUE_TOO_DEEP);
  return depth;
}

function partsOf(value: Value): readonly (Value | undefined)[] | undefined {
  if (isList(value)) return value;
  if (value instanceof Optional) return [value.value];
  const map = value instanceof Struct ? value.fields : value;
  return isMap(map) ? entriesOf(map).map(([, item]) => item) : undefined;
}
