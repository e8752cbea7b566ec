// Plain items of a strategic merge patch, which are merged into a list by their key.
import { isOrderedList } from '../../kube/list-order.ts';
import { strategicMergeKeys } from '../../kube/openapi.ts';
import { deepEqual, isObject, type Json, type JsonObject, own } from '../../values/json.ts';
import { partsOf } from '../../values/json/walk.ts';
import { binary, FALSE, isFalse, macro, not, TRUE } from '../cel/logic.ts';
import { type Cel, concat, contains, list, literal, local, method, named, select } from '../cel/tree.ts';
import { translateValue } from '../query/template.ts';
import { refuse } from '../refusal.ts';
import { collect, itemsOf, project, some } from '../value/sequence.ts';
import { computed, constant, field, INTEGER, NULL, orElse, type TranslatedValue } from '../value/value.ts';
import { type Included, isMergeable, isStruct } from './configuration.ts';
import { below, type Edit, makeIfAbsent, onlyIf, set, type ResourcePart } from './edits.ts';
import type { TranslatedOverlay, PatchPlace } from './patch.ts';

type Merge = (target: ResourcePart, pattern: Json, place: PatchPlace) => TranslatedOverlay;

export function mergeItems(
  target: ResourcePart,
  wanted: JsonObject[],
  place: PatchPlace,
  merge: Merge,
): TranslatedOverlay {
  if (wanted.some((item) => Object.hasOwn(item, '$patch'))) refuse('a $patch directive');
  const { schema, present } = target.value;
  const keys = strategicMergeKeys(schema);
  const [key] = keys ?? [];
  const edits =
    !key || isFalse(present)
      ? [set(target.path, translateValue(wanted, place.env).get)]
      : (asWholeList(target, wanted, place) ?? itemByItem(target, wanted, key, place, merge));
  // An apply configuration appends new items, where the original put them first.
  const isAlike = isMergeable(schema) && keys?.length === 1 && (isFalse(present) || !isOrderedList(schema));
  // It would also add an empty map to an item that is there, which the original gives only to a new one.
  const included = isAlike && !wanted.some(holdsEmptyMap) ? asConfiguration(target, wanted, place, merge) : undefined;
  return { unmet: FALSE, active: TRUE, edits, included };
}

function holdsEmptyMap(item: Json): boolean {
  return partsOf(item).some(({ value }) => deepEqual(value, {}));
}

function asConfiguration(
  target: ResourcePart,
  wanted: JsonObject[],
  place: PatchPlace,
  merge: Merge,
): Included | undefined {
  const absent = { ...target, value: { ...NULL, schema: target.value.schema?.items } };
  const items = wanted.flatMap((item) => merge(absent, item, place).included?.part ?? []);
  return items.length === wanted.length && items.every(isStruct)
    ? { when: TRUE, part: { form: 'items', items } }
    : undefined;
}

/** Changes the items that are there, and then inserts the others at the front, the last one first. */
function itemByItem(target: ResourcePart, wanted: JsonObject[], key: string, place: PatchPlace, merge: Merge): Edit[] {
  const all = itemsOf(target.value);
  const keyOf = (item: TranslatedValue): TranslatedValue => orElse(field(item, key), '');
  const existing = collect(project(all, keyOf)).get;
  const items = wanted.map((item) => {
    const { [key]: written, ...fields } = item;
    const { get } = translateValue(written || refuse(`an item with no ${key}`), place.env);
    if (place.isRepeated && !isNameOfElement(get)) refuse('a loop whose elements may merge into the same item');
    if (get.op === 'literal') field(all.item, key).shapes?.forEach((shape) => shape.add([get.value]));
    const isThere = some(all, (each) => binary(keyOf(each).get, '==', get));
    return { fields, isThere, index: method(existing, 'indexOf', get), whole: translateValue(item, place.env).get };
  });
  const changes = items.flatMap(({ fields, isThere, index }) => {
    const value = { ...all.item, get: select(target.value.get, index) };
    return onlyIf(isThere, merge({ value, path: below(target.path, computed(index, INTEGER)) }, fields, place).edits);
  });
  const insertions = items.map(({ isThere, whole }, at) => {
    // Where order has meaning, a new item goes behind the existing ones that the patch names before it.
    const earlier = isOrderedList(target.value.schema) ? items.slice(0, at).map(({ index }) => index) : [];
    const [only] = earlier;
    const furthest = earlier.length > 1 ? method(list(earlier), 'max') : only;
    const index = furthest ? computed(binary(furthest, '+', literal(1)), INTEGER) : constant('0');
    return { ...set(below(target.path, index), whole), when: not(isThere) };
  });
  return [...changes, makeIfAbsent(target, []), ...insertions.toReversed()];
}

function isNameOfElement(key: Cel): boolean {
  return contains(key, (part) => part.op === 'select' && part.key.op === 'literal' && part.key.value === 'name');
}

/** Plain environment variables are set in one operation, which is much shorter than several for each of them. */
function asWholeList(target: ResourcePart, wanted: JsonObject[], place: PatchPlace): Edit[] | undefined {
  const isPlain = (item: JsonObject): boolean =>
    Object.keys(item).sort().join() === 'name,value' && !String(item['value']).includes('$(');
  if (target.value.schema?.items?.title !== 'EnvVar' || place.isRepeated || !wanted.every(isPlain)) return undefined;
  const given = named('env', translateValue(wanted, place.env).get);
  const [all, mine] = [itemsOf(target.value), local('wanted')];
  const [loop] = all.loops;
  if (!loop) return undefined;
  const names = field(all.item, 'name');
  names.shapes?.forEach((shape) => shape.add(wanted.map((item) => own(item, 'name') ?? '')));
  const isSameName = binary(names.get, '==', select(mine, 'name'));
  const fresh = macro(given, 'filter', mine, not(some(all, () => isSameName)));
  const replacement = select(macro(given, 'filter', mine, isSameName), literal(0), true);
  const kept = macro(loop.over, 'map', loop.local, method(replacement, 'orValue', loop.local));
  return [set(target.path, concat([fresh, kept], []))];
}

export function arePlainItems(items: readonly Json[]): items is JsonObject[] {
  return items.every(isObject);
}
