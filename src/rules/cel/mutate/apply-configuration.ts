import { isOrderedList, restoreOrder, type MergedItem } from '../../../kube/list-order.ts';
import { mayBeNewerField } from '../../../kube/newer-fields.ts';
import { fieldSchema, isClosed, type Schema } from '../../../kube/openapi.ts';
import { EvaluationError } from '../../../values/errors.ts';
import { isNumeric, isObject, type Json, type JsonObject, own, setOwn } from '../../../values/json.ts';
import { copyMap } from '../../../values/json/wide-maps.ts';
import { meter } from '../../../values/meter.ts';

export interface MergeOptions {
  readonly replacesAtomic: boolean;
  /** Whether items stay in place in a list whose order has meaning. The API server gives them the patch's order. */
  readonly keepsOrder: boolean;
}

/**
 * Merges as server-side apply does: maps by key, and lists by the keys that their schema names. Without a schema, a
 * list is replaced. What the schema calls atomic can only be replaced whole, dropping what its owner had set, so that
 * is refused unless `replacesAtomic`.
 */
export function applyConfiguration(live: Json, patch: Json, schema: Schema | undefined, options: MergeOptions): Json {
  const merger = new Merger(schema ?? {}, options.keepsOrder);
  const merged = merger.merge(live, patch, schema, '');
  if (merger.atomics.length === 0 || options.replacesAtomic) return merged;
  const paths = merger.atomics.join(', ');
  throw new EvaluationError(`invalid ApplyConfiguration: may not mutate atomic arrays, maps or structs: ${paths}`);
}

class Merger {
  readonly atomics: string[] = [];
  readonly #keepsOrder: boolean;
  readonly #kind: Schema;

  constructor(kind: Schema, keepsOrder: boolean) {
    this.#kind = kind;
    this.#keepsOrder = keepsOrder;
  }

  merge(live: Json | undefined, patch: Json, schema: Schema | undefined, path: string): Json {
    if (patch === null) return typeof live === 'object' && !isAtomic(live, schema) ? live : null;
    if (!hasType(patch, schema)) throw new EvaluationError(`${path}: expected ${schema?.type}`);
    if (typeof patch !== 'object') return patch;
    if (isAtomic(patch, schema)) {
      if (schema?.type) this.atomics.push(path);
      return patch;
    }
    return Array.isArray(patch)
      ? this.#mergeList(Array.isArray(live) ? live : [], patch, schema, path)
      : this.#mergeMap(isObject(live) ? live : undefined, patch, schema, path);
  }

  #mergeMap(live: JsonObject | undefined, patch: JsonObject, schema: Schema | undefined, path: string): JsonObject {
    let merged = live ?? {};
    for (const key of Object.keys(patch)) {
      meter(10);
      const item = patch[key] as Json;
      const before = live && own(live, key);
      const field = fieldSchema(schema, key);
      // A field that the object has may come from a later Kubernetes than the schema does.
      if (!field && before === undefined && schema && isClosed(schema) && !mayBeNewerField(key, schema, this.#kind)) {
        throw new EvaluationError(`${path}.${key}: field not declared in schema`);
      }
      const after = this.merge(before, item, field, `${path}.${key}`);
      if (after === before) continue;
      if (merged === live) merged = copyMap(live);
      setOwn(merged, key, after);
    }
    return merged;
  }

  /** The patch's items keep their order, and the others stay ahead of whichever of those they were ahead of. */
  #mergeList(live: Json[], patch: Json[], schema: Schema | undefined, path: string): Json[] {
    meter(30 * (live.length + patch.length));
    const liveKeys = live.map((item) => identify(item, schema, path));
    const liveIndexes = new Map(liveKeys.map((key, at) => [key, at]));
    const patchItems = new Map(patch.map((item) => [identify(item, schema, path), item]));
    if (patchItems.size < patch.length) throw new EvaluationError(`${path}: duplicate entries for one key`);
    const shared = [...patchItems.keys()].filter((key) => liveIndexes.has(key)).reverse();
    const items: MergedItem[] = [];
    let next = 0;
    const keepUntil = (wanted: string | undefined): void => {
      for (; next < live.length && liveKeys[next] !== wanted; next++) {
        if (!patchItems.has(liveKeys[next] as string)) items.push({ value: live[next] as Json, was: next });
      }
    };
    for (const [key, item] of patchItems) {
      keepUntil(shared.at(-1));
      if (key === shared.at(-1)) shared.pop();
      const was = liveIndexes.get(key);
      items.push({ value: this.merge(live[was ?? live.length], item, schema?.items, `${path}[${key}]`), was });
    }
    keepUntil(undefined);
    const merged = this.#keepsOrder && isOrderedList(schema) ? restoreOrder(items) : items.map(({ value }) => value);
    return merged.length === live.length && merged.every((item, at) => item === live[at]) ? live : merged;
  }
}

function isAtomic(value: Json, schema: Schema | undefined): boolean {
  if (!Array.isArray(value)) return schema?.['x-kubernetes-map-type'] === 'atomic';
  const type = schema?.['x-kubernetes-list-type'];
  return type ? type === 'atomic' : !schema?.['x-kubernetes-patch-strategy']?.includes('merge');
}

function identify(item: Json, list: Schema | undefined, path: string): string {
  const mergeKey = list?.['x-kubernetes-patch-merge-key'];
  const keys = list?.['x-kubernetes-list-map-keys'] ?? (mergeKey === undefined ? undefined : [mergeKey]);
  if (!keys) return `=${keyText(item)}`;
  const parts = keys.map((key) => {
    const value = (isObject(item) ? own(item, key) : undefined) ?? fieldSchema(list?.items, key)?.default;
    return value === undefined ? '' : `${key}=${keyText(value)}`;
  });
  if (parts.some(Boolean)) return parts.join(',');
  throw new EvaluationError(`${path}: an item omits the key field "${keys.join('", "')}"`);
}

function keyText(value: Json): string {
  return JSON.stringify(value, (_, item: unknown) => (typeof item === 'bigint' ? String(item) : item));
}

function hasType(value: Json, schema: Schema | undefined): boolean {
  if (schema?.['x-kubernetes-int-or-string']) return typeof value !== 'object';
  switch (schema?.type) {
    case undefined:
      return true;
    case 'object':
      return isObject(value);
    case 'array':
      return Array.isArray(value);
    case 'integer':
    case 'number':
      return isNumeric(value);
    default:
      return typeof value === schema?.type;
  }
}
