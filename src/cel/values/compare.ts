import { compareText, meterSort } from '../../values/text/go-format.ts';
import { charge, chargeText } from '../cost.ts';
import { fail, noSuchOverload } from '../errors.ts';
import { entryOf, isMap, keysOf } from './maps.ts';
import { compareNumbers } from './numbers.ts';
import { isList, Opaque, typeNameOf, type Value } from './value.ts';

export const ORDERED_TYPES = [
  'int',
  'uint',
  'double',
  'bool',
  'string',
  'bytes',
  'google.protobuf.Duration',
  'google.protobuf.Timestamp',
];

export function equals(left: Value, right: Value): boolean {
  if (typeof left === 'string') {
    chargeText(left.length);
    return left === right;
  }
  if (typeof left === 'boolean' || left === null) return left === right;
  if (typeof left !== 'object') return left === right || compareNumbers(left, right) === 0;
  if (isList(left)) {
    if (!isList(right) || left.length !== right.length) return false;
    charge(left.length);
    return left.every((item, at) => equals(item, right[at] as Value));
  }
  if (!isMap(left)) return left.equals(right);
  if (!isMap(right)) return false;
  const keys = keysOf(left);
  if (keys.length !== keysOf(right).length) return false;
  return keys.every((key) => {
    const other = entryOf(right, key);
    return other !== undefined && equals(entryOf(left, key) as Value, other);
  });
}

export function includes(list: readonly Value[], value: Value): boolean {
  charge(list.length);
  return typeof value === 'string' ? list.includes(value) : list.some((item) => equals(value, item));
}

/** Gives -1, 0 or 1 for two values that have an order. */
export function compare(left: Value, right: Value): number {
  if (typeof left === 'string' && typeof right === 'string') {
    chargeText(Math.min(left.length, right.length));
    return compareText(left, right);
  }
  if (typeof left === 'boolean' && typeof right === 'boolean') return Number(left) - Number(right);
  const order = compareNumbers(left, right);
  if (order !== undefined) return Number.isNaN(order) ? fail('NaN values cannot be ordered') : order;
  if (left instanceof Opaque && left.compare && typeNameOf(right) === left.typeName)
    return left.compare(right as Opaque);
  return noSuchOverload();
}

/** The items, in the order of their keys. */
export function sortByKeys(keyed: (readonly [item: Value, key: Value])[]): Value[] {
  meterSort(keyed.length);
  const types = new Set(keyed.map(([, key]) => typeNameOf(key)));
  if (types.size > 1) fail('list elements must have the same type');
  if (!Array.from(types).every((type) => ORDERED_TYPES.includes(type))) fail('list elements must be comparable');
  charge(keyed.length * Math.ceil(Math.log2(keyed.length + 1)));
  return keyed.sort((left, right) => compare(left[1], right[1])).map(([item]) => item);
}
