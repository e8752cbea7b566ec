import { charge } from '../../cost.ts';
import { fail } from '../../errors.ts';
import type { Library } from '../../library.ts';
import { includes, ORDERED_TYPES, sortByKeys } from '../../values/compare.ts';
import { type Int, isList, type Value } from '../../values/value.ts';
import { meter } from '../../../values/meter.ts';

function slice(list: Value[], start: Int, end: Int): Value[] {
  const refuse = (reason: string): never => fail(`cannot slice(${start}, ${end}), ${reason}`);
  if (start < 0 || end < 0) refuse('negative indexes not supported');
  if (start > end) refuse('start index must be less than or equal to end index');
  if (end > list.length) refuse(`list is length ${list.length}`);
  return list.slice(Number(start), Number(end));
}

function flatten(list: readonly Value[], depth: Int = 1): Value[] {
  if (depth < 0) fail('level must be non-negative');
  const flat: Value[] = [];
  const add = (items: readonly Value[], levels: number): void => {
    charge(items.length);
    for (const item of items) {
      if (levels > 0 && isList(item)) add(item, levels - 1);
      else flat.push(item);
    }
  };
  add(list, Number(depth));
  return flat;
}

function distinct(list: Value[]): Value[] {
  meter(5 * list.length);
  if (list.every((item) => typeof item === 'string')) return [...new Set(list)];
  const kept: Value[] = [];
  for (const item of list) if (!includes(kept, item)) kept.push(item);
  return kept;
}

function range(count: Int): Value[] {
  const length = Math.max(Number(count), 0);
  charge(length);
  meter(2 * length);
  return Array.from({ length }, (_, at) => at);
}

function sort(list: Value[]): Value[] {
  meter(3 * list.length);
  return sortByKeys(list.map((item) => [item, item]));
}

export const lists: Library = {
  functions: {
    '<list(A)>.slice(int, int): list(A)': slice,
    '<list(list(A))>.flatten(): list(A)': flatten,
    '<list(dyn)>.flatten(): list(dyn)': flatten,
    '<list(dyn)>.flatten(int): list(dyn)': flatten,
    '<list(A)>.distinct(): list(A)': distinct,
    '<list(A)>.reverse(): list(A)': (list: Value[]) => list.toReversed(),
    'lists.range(int): list(int)': range,
    ...Object.fromEntries(ORDERED_TYPES.map((type) => [`<list(${type})>.sort(): list(${type})`, sort])),
  },
};
