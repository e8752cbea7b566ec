import { isOrderedList } from '../../../kube/list-order.ts';
import { fieldSchema, strategicMergeKeys, type Schema } from '../../../kube/openapi.ts';
import { EvaluationError } from '../../../values/errors.ts';
import { isObject, own, type Json, type JsonObject } from '../../../values/json.ts';
import { editMap } from '../../../values/json/wide-maps.ts';
import { meter } from '../../../values/meter.ts';
import type { Draft, ListView } from './draft.ts';

/** A strategic merge patch with no anchors left in it. */
export type MergePatch = Json | ItemEdit | MergePatch[];

/** A patch for the item at one place in the list that is there. */
export class ItemEdit {
  readonly index: number;
  readonly patch: MergePatch;

  constructor(index: number, patch: MergePatch) {
    this.index = index;
    this.patch = patch;
  }
}

const DIRECTIVE = '$patch';

/** Gives undefined if the patch deletes `current`. Only the copies in `draft` are changed in place. */
export function merge(
  current: Json | undefined,
  patch: MergePatch,
  schema: Schema | undefined,
  draft: Draft,
): Json | undefined {
  meter(5);
  if (patch === null) return undefined;
  if (Array.isArray(patch)) return mergeList(current, patch, schema, draft);
  return isObject(patch) ? mergeMap(current, patch, schema, draft) : (patch as Json);
}

function mergeMap(
  current: Json | undefined,
  patch: JsonObject,
  schema: Schema | undefined,
  draft: Draft,
): Json | undefined {
  const directive = own(patch, DIRECTIVE);
  if (directive === 'delete') return undefined;
  let result = isObject(current) && directive !== 'replace' ? current : {};
  for (const key of Object.keys(patch)) {
    if (key === DIRECTIVE) continue;
    const before = own(result, key);
    const after = merge(before, patch[key] ?? null, fieldSchema(schema, key), draft);
    if (after === before) continue;
    result = draft.map(result);
    editMap(result, key, after);
  }
  return result;
}

function mergeList(current: Json | undefined, patch: MergePatch[], schema: Schema | undefined, draft: Draft): Json[] {
  const list = Array.isArray(current) ? current : [];
  const items = patch.filter((item) => !isReplacement(item));
  const keys = items.length < patch.length ? undefined : strategicMergeKeys(schema);
  if (keys) return mergeByKeys(draft.list(list), items, keys, schema, draft);
  const edits = items.filter((item) => item instanceof ItemEdit);
  const fresh = items
    .filter((item) => !(item instanceof ItemEdit))
    .map((item) => merge(undefined, item, schema?.items, draft));
  if (edits.length === 0) return fresh.filter((item) => item !== undefined);
  // Items with anchors edit a list in place, even one that has no merge key.
  const view = draft.list(list);
  const added = fresh.filter((item) => item !== undefined).map((item) => append(view, item));
  const removed = edits.filter(({ index, patch: part }) => !mergeItem(view, index, part, schema, draft));
  if (added.length > 0) view.move(added);
  return withoutItems(
    view,
    removed.map(({ index }) => index),
  );
}

function isReplacement(item: MergePatch): boolean {
  return isObject(item) && own(item, DIRECTIVE) === 'replace' && Object.keys(item).length === 1;
}

/** As in Kyverno, the items that the patch names come first, but no item moves in a list whose order has meaning. */
function mergeByKeys(
  view: ListView,
  items: MergePatch[],
  keys: readonly string[],
  list: Schema | undefined,
  draft: Draft,
): Json[] {
  const found = items.map((item) => (item instanceof ItemEdit ? item.index : findItem(view, item as Json, keys)));
  const existing = view.items.length;
  const isKept = new Map<number, boolean>();
  items.forEach((item, order) => {
    const at = found[order] ?? append(view, null);
    const patch = item instanceof ItemEdit ? item.patch : at < existing ? withoutEmptyMaps(item as Json) : item;
    isKept.set(at, mergeItem(view, at, patch, list, draft));
  });
  const kept: number[] = [];
  const removed: number[] = [];
  isKept.forEach((stays, at) => (stays ? kept : removed).push(at));
  if (!isOrderedList(list)) view.move(kept);
  else if (view.items.length > existing) placeNewItems(view, kept, existing);
  return removed.length > 0 ? withoutItems(view, removed) : view.items;
}

/** An empty map adds nothing to an item that is there, since the API server refuses most changes to a stored Pod. */
function withoutEmptyMaps(patch: Json): Json {
  if (!isObject(patch) || own(patch, DIRECTIVE) === 'replace') return patch;
  const fields = Object.entries(patch).map(([key, value]) => [key, withoutEmptyMaps(value)] as const);
  return Object.fromEntries(fields.filter(([, value]) => !isObject(value) || Object.keys(value).length > 0));
}

/** A new item stays behind every existing item that the patch names before it. */
function placeNewItems(view: ListView, places: readonly number[], existing: number): void {
  let anchor: number | undefined;
  const added: number[] = [];
  for (const at of places) {
    if (at >= existing) added.push(at);
    else if (anchor === undefined || view.isBefore(anchor, at)) {
      view.move(added.splice(0), anchor);
      anchor = at;
    }
  }
  view.move(added, anchor);
}

function append(view: ListView, item: Json): number {
  view.update(view.items.length, () => item);
  return view.items.length - 1;
}

/** Gives false if the patch deletes the item, which then stays until the other places are no longer needed. */
function mergeItem(view: ListView, at: number, patch: MergePatch, list: Schema | undefined, draft: Draft): boolean {
  let merged: Json | undefined;
  view.update(at, (item) => (merged = merge(item, patch, list?.items, draft)) ?? item ?? null);
  return merged !== undefined;
}

function withoutItems(view: ListView, places: readonly number[]): Json[] {
  for (const at of [...new Set(places)].sort((left, right) => right - left)) view.remove(at);
  return view.items;
}

function findItem(view: ListView, wanted: Json, keys: readonly string[]): number | undefined {
  const mainKey = keys[0];
  if (mainKey === undefined || !isObject(wanted)) {
    meter(view.items.length);
    return view.places().find((at) => view.items[at] === wanted);
  }
  if (own(wanted, mainKey) === undefined) {
    throw new EvaluationError(`an item of the patch has no "${mainKey}", so it cannot be merged into its list`);
  }
  // A further key, such as a port's protocol, tells items apart only where both give it.
  const agrees = (item: JsonObject, key: string): boolean =>
    own(item, key) === own(wanted, key) || !own(item, key) || !own(wanted, key);
  return view
    .placesOf(mainKey, own(wanted, mainKey))
    .find((at) => keys.every((key) => agrees(view.items[at] as JsonObject, key)));
}
