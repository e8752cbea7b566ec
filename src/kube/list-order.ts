import type { Json } from '../values/json.ts';
import type { Schema } from './openapi.ts';

/**
 * The items whose order changes what a resource does. Containers start in order, a variable can refer only to those
 * before it, a later mount covers an earlier one, and the first host alias or webhook comes first.
 */
const ORDERED_ITEMS = new Set([
  'Container',
  'EphemeralContainer',
  'EnvVar',
  'VolumeMount',
  'HostAlias',
  'MutatingWebhook',
  'Variable',
]);

export function isOrderedList(list: Schema | undefined): boolean {
  return ORDERED_ITEMS.has(list?.items?.title ?? '');
}

/** An item of a merged list, with its index before the merge. A new item has none. */
export interface MergedItem {
  readonly value: Json;
  readonly was: number | undefined;
}

/** Puts the existing items back in their order. A new item stays behind every existing item that it came after. */
export function restoreOrder(items: readonly MergedItem[]): Json[] {
  let furthest = -1;
  const ranked = items.map(({ value, was }) => {
    furthest = Math.max(furthest, was ?? -1);
    return { value, rank: was ?? furthest + 0.5 };
  });
  return ranked.sort((left, right) => left.rank - right.rank).map(({ value }) => value);
}
