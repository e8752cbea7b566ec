import { isOrderedList, restoreOrder, type MergedItem } from '../../../kube/list-order.ts';
import { fieldSchema, strategicMergeKeys, type Schema } from '../../../kube/openapi.ts';
import { EvaluationError } from '../../../values/errors.ts';
import { deepEqual, isObject, own, setOwn, type Json, type JsonObject } from '../../../values/json.ts';

/** A strategic merge patch with no anchors left in it. */
export type Patch = Json | ItemEdit | Patch[];

/** A patch for the item at one place in the list that is there. */
export class ItemEdit {
  readonly index: number;
  readonly patch: Patch;

  constructor(index: number, patch: Patch) {
    this.index = index;
    this.patch = patch;
  }
}

const DIRECTIVE = '$patch';

/** Gives `current` itself if nothing changes, and undefined if the patch deletes it. */
export function merge(current: Json | undefined, patch: Patch, schema: Schema | undefined): Json | undefined {
  if (patch === null) return undefined;
  if (Array.isArray(patch)) {
    const merged = mergeList(Array.isArray(current) ? current : [], patch, schema);
    return deepEqual(merged, current) ? current : merged;
  }
  return isObject(patch) ? mergeMap(current, patch, schema) : (patch as Json);
}

function mergeMap(current: Json | undefined, patch: JsonObject, schema: Schema | undefined): Json | undefined {
  const directive = own(patch, DIRECTIVE);
  if (directive === 'delete') return undefined;
  const base = isObject(current) && directive !== 'replace' ? current : {};
  let result = base;
  for (const key of Object.keys(patch)) {
    if (key === DIRECTIVE) continue;
    const before = own(base, key);
    const after = merge(before, patch[key] ?? null, fieldSchema(schema, key));
    if (after === before) continue;
    if (result === base) result = { ...base };
    if (after === undefined) delete result[key];
    else setOwn(result, key, after);
  }
  return directive === 'replace' && deepEqual(result, current) ? current : result;
}

function mergeList(current: Json[], patch: Patch[], schema: Schema | undefined): Json[] {
  const isReplacement = (item: Patch): boolean => deepEqual(item as Json, { [DIRECTIVE]: 'replace' });
  const items = patch.filter((item) => !isReplacement(item));
  const keys = items.length < patch.length ? undefined : strategicMergeKeys(schema);
  if (keys) return mergeByKeys(current, items, keys, schema);
  const edits = items.filter((item) => item instanceof ItemEdit);
  const fresh = items
    .filter((item) => !(item instanceof ItemEdit))
    .map((item) => merge(undefined, item, schema?.items));
  const edited: (Json | undefined)[] = edits.length > 0 ? [...current] : [];
  for (const { index, patch: part } of edits) edited[index] = merge(edited[index], part, schema?.items);
  return [...fresh, ...edited].filter((item) => item !== undefined);
}

/** As in Kyverno, the items that the patch names come first, but no item moves in a list whose order has meaning. */
function mergeByKeys(current: Json[], items: Patch[], keys: readonly string[], list: Schema | undefined): Json[] {
  const patched = new Map<number, Json | undefined>();
  for (const item of items) {
    const found = item instanceof ItemEdit ? item.index : findItem(current, item as Json, keys);
    const at = found < 0 ? current.length + patched.size : found;
    patched.set(at, merge(patched.get(at) ?? current[at], item instanceof ItemEdit ? item.patch : item, list?.items));
  }
  const untouched = [...current.entries()].filter(([index]) => !patched.has(index));
  const merged = [...patched, ...untouched].flatMap(([at, value]): MergedItem[] =>
    value === undefined ? [] : [{ value, was: at < current.length ? at : undefined }],
  );
  return isOrderedList(list) ? restoreOrder(merged) : merged.map(({ value }) => value);
}

function findItem(list: Json[], wanted: Json, keys: readonly string[]): number {
  const [mainKey] = keys;
  if (mainKey === undefined || !isObject(wanted)) return list.indexOf(wanted);
  if (own(wanted, mainKey) === undefined) {
    throw new EvaluationError(`an item of the patch has no "${mainKey}", so it cannot be merged into its list`);
  }
  // A further key, such as a port's protocol, tells items apart only where both give it.
  const agrees = (item: JsonObject, key: string): boolean =>
    own(item, key) === own(wanted, key) || (key !== mainKey && (!own(item, key) || !own(wanted, key)));
  return list.findIndex((item) => isObject(item) && keys.every((key) => agrees(item, key)));
}
