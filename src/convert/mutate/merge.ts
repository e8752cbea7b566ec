// `patchStrategicMerge` as JSON Patch, which unlike an apply configuration can keep the order of a list.
import { truthy } from '../value/cases.ts';
import { strategicMergeKeys } from '../../kube/openapi.ts';
import { holdsAnchor, isCondition } from '../../rules/classic/mutate/overlay.ts';
import { parseAnchor } from '../../rules/classic/pattern/anchor.ts';
import { isObject, type Json, type JsonObject, type JsonPath, own } from '../../values/json.ts';
import { and, binary, FALSE, isFalse, isTrue, macro, not, or, TRUE } from '../cel/logic.ts';
import { call, type Cel, concat, list, literal, local, named } from '../cel/tree.ts';
import { matchPattern } from '../pattern/pattern.ts';
import { translateText, translateValue } from '../query/template.ts';
import { at, refuse } from '../refusal.ts';
import { type Environment, withName } from '../rule/environment.ts';
import { collect, itemAt, itemsOf, some, where } from '../value/sequence.ts';
import { computed, constant, entry, field, INTEGER, NULL, orElse, sure, typeOf, type Value } from '../value/value.ts';
import { below, type Edit, forEachItem, makeIfAbsent, onlyIf, remove, set, type Spot } from './edits.ts';

interface Overlay {
  /** A condition does not hold, which rules out the item around it or else the whole patch. */
  readonly unmet: Cel;
  /** There is something to merge. */
  readonly active: Cel;
  readonly edits: readonly Edit[];
}

export interface Place {
  readonly path: JsonPath;
  readonly env: Environment;
  /** In a loop that patches the very list that it walks: lets an item of that list stand for the element. */
  readonly asElement?:
    | ((list: Value, item: Value, isAnchored: boolean) => { env: Environment; holds: Cel })
    | undefined;
}

const within = (place: Place, step: string | number): Place => ({ ...place, path: [...place.path, step] });
const isRule = (item: Json): boolean =>
  holdsAnchor(item, (anchor) => isCondition(anchor) || anchor.kind === 'addition');
const isGlobal = (item: Json): boolean => holdsAnchor(item, ({ kind }) => kind === 'global');

export function translateMerge(root: Spot, pattern: Json, place: Place): Edit[] {
  const { unmet, edits } = overlay(root, pattern, place);
  return onlyIf(not(unmet), edits);
}

/** Whether the pattern names an item by the name of the loop's element. */
export function namesElement(item: Json): boolean {
  const written = isObject(item) ? (own(item, 'name') ?? own(item, '(name)')) : undefined;
  return typeof written === 'string' && /^\{\{\s*element\.name\s*\}\}$/.test(written);
}

function overlay(spot: Spot, pattern: Json, place: Place): Overlay {
  return at(place.path, () => {
    if (isObject(pattern)) return overlayMap(spot, pattern, place);
    if (Array.isArray(pattern) && isObject(pattern[0])) return overlayList(spot, pattern, place);
    const value = translateValue(
      pattern,
      withName(place.env, '@', () => spot.value),
    );
    if (typeOf(value) === 'object') refuse('a variable that stands for part of a patch');
    if (typeOf(value) === 'array' && strategicMergeKeys(spot.value.schema)) {
      const items = itemsOf(spot.value);
      if (typeOf(items.item) === 'object') refuse('a variable that stands for items of a patch');
      const others = collect(where(items, not(binary(items.item.get, 'in', value.get))));
      return { unmet: FALSE, active: TRUE, edits: [set(spot.path, concat([value.get, others.get], []))] };
    }
    const edits = [
      ...onlyIf(value.present, [set(spot.path, value.get)]),
      ...onlyIf(not(value.present), [remove(spot)]),
    ];
    return { unmet: FALSE, active: TRUE, edits };
  });
}

function overlayMap(spot: Spot, pattern: JsonObject, place: Place): Overlay {
  if (Object.hasOwn(pattern, '$patch')) refuse('a $patch directive');
  const parts = Object.entries(pattern).map(([text, wanted]): Overlay => {
    const [anchor, inner] = [parseAnchor(text), within(place, text)];
    const isSpecial = anchor && (isCondition(anchor) || anchor.kind === 'addition');
    const key = at(inner.path, () => translateValue(isSpecial ? anchor.key : text, place.env));
    const value = entry(spot.value, key);
    const child = (current: Value): Overlay => overlay({ value: current, path: below(spot.path, key) }, wanted, inner);
    if (anchor?.kind === 'addition') {
      const { unmet, active, edits } = child({ ...NULL, schema: value.schema });
      return {
        unmet: and(not(value.present), unmet),
        active: and(not(value.present), active),
        edits: onlyIf(not(value.present), edits),
      };
    }
    if (!isSpecial) return child(value);
    if (isObject(wanted) && Object.keys(wanted).some((each) => parseAnchor(each)?.kind === 'addition')) {
      const added = child(sure(value));
      return { ...added, unmet: or(not(value.present), added.unmet) };
    }
    // An item with no name is never changed, so any name will do.
    const isAnyName = anchor.key === 'name' && (wanted === '*' || wanted === '?*');
    const holds =
      isAnyName || isFalse(value.present)
        ? TRUE
        : matchPattern(sure(value), wanted, { path: inner.path, text: (each) => translateText(each, place.env) }).pass;
    return { unmet: not(and(value.present, holds)), active: FALSE, edits: [] };
  });
  const active = or(...parts.map((part) => part.active));
  const ofAbsent =
    isTrue(spot.value.present) || isFalse(spot.value.present)
      ? active
      : overlayMap({ ...spot, value: { ...NULL, schema: spot.value.schema } }, pattern, place).active;
  return {
    unmet: or(...parts.map(({ unmet }) => unmet)),
    active,
    edits: [...onlyIf(ofAbsent, [makeIfAbsent(spot, {})]), ...parts.flatMap(({ edits }) => edits)],
  };
}

function overlayList(spot: Spot, pattern: Json[], place: Place): Overlay {
  const unmet = or(
    ...pattern.map((item, index) => {
      if (!isGlobal(item)) return FALSE;
      const isUnmet = (value: Value): Cel => overlay({ ...spot, value }, item, within(place, index)).unmet;
      // An empty list has no item that breaks the condition.
      return or(
        not(spot.value.present),
        and(
          some(itemsOf(spot.value), () => TRUE),
          not(some(itemsOf(spot.value), (each) => not(isUnmet(each)))),
        ),
      );
    }),
  );
  const rest = pattern.filter((item) => !isGlobal(item));
  const [first] = rest;
  if (first === undefined) return { unmet, active: FALSE, edits: [] };
  const inner = within(place, pattern.indexOf(first));
  if (!rest.some((item) => isRule(item) || (place.asElement && namesElement(item))))
    return { unmet, active: TRUE, edits: mergeItems(spot, rest, inner) };
  if (rest.length > 1) refuse('several items with anchors in one list of a patch');
  return { ...editItems(spot, first, inner), unmet };
}

/** As in Kyverno, the items that the patch names come first, in its order. */
function mergeItems(spot: Spot, wanted: Json[], place: Place): Edit[] {
  if (wanted.some((item) => isObject(item) && Object.hasOwn(item, '$patch'))) refuse('a $patch directive');
  const [key] = strategicMergeKeys(spot.value.schema) ?? [];
  if (!key || isFalse(spot.value.present)) return [set(spot.path, translateValue(wanted, place.env).get)];
  const names = wanted.map((item) =>
    translateValue((isObject(item) && own(item, key)) || refuse(`an item with no ${key}`), place.env),
  );
  const keyOf = (item: Value): Cel => orElse(field(item, key), '').get;
  const all = itemsOf(spot.value);
  field(all.item, key).shapes?.forEach((shape) =>
    shape.add(names.flatMap(({ get }) => (get.op === 'literal' ? [get.value] : []))),
  );
  const found = names.map((name) => itemAt(collect(where(all, binary(keyOf(all.item), '==', name.get))), 0));
  const others = collect(where(all, not(binary(keyOf(all.item), 'in', list(names.map(({ get }) => get))))));
  const isWhole = (item: Json): boolean =>
    isObject(item) && Object.keys(all.item.schema?.properties ?? { '': 0 }).every((each) => Object.hasOwn(item, each));
  if (wanted.every(isWhole)) return [set(spot.path, concat([translateValue(wanted, place.env).get, others.get], []))];
  return [
    set(spot.path, concat([list(found.map((item) => call('dyn', orElse(item, {}).get))), others.get], [])),
    ...wanted.flatMap((item, index) => {
      const edits = overlay(
        { value: found[index] ?? NULL, path: below(spot.path, constant(String(index))) },
        item,
        place,
      ).edits;
      return edits.slice(1);
    }),
  ];
}

/** Changes the items that meet the anchors. In a list with a merge key, those move to the front. */
function editItems(spot: Spot, pattern: Json, place: Place): Omit<Overlay, 'unmet'> {
  if (isFalse(spot.value.present)) return { active: FALSE, edits: [] };
  const [all, index] = [itemsOf(spot.value), local('i')];
  let [fields, inner, isElement] = [pattern, place, TRUE];
  if (place.asElement && namesElement(pattern) && isObject(pattern)) {
    const { env, holds } = place.asElement(spot.value, all.item, Object.hasOwn(pattern, '(name)'));
    fields = Object.fromEntries(Object.entries(pattern).filter(([key]) => key !== 'name' && key !== '(name)'));
    [inner, isElement] = [{ path: place.path, env }, holds];
  }
  const { unmet, active, edits } = overlay(
    { value: all.item, path: below(spot.path, computed(index, INTEGER)) },
    fields,
    inner,
  );
  const isWanted = and(isElement, not(unmet), active);
  const isEdited = and(truthy(field(all.item, 'name')), isWanted);
  const edited = where(all, isEdited);
  const isUsed = some(edited, () => TRUE);
  const [loop] = all.loops;
  if (!loop || isTrue(isWanted) || !strategicMergeKeys(spot.value.schema))
    return { active: isUsed, edits: forEachItem(edited, loop?.over ?? literal([]), index, edits) };
  const front = named('edited', macro(loop.over, 'filter', loop.local, isEdited));
  const reorder = set(spot.path, concat([front, macro(loop.over, 'filter', loop.local, not(isEdited))], []));
  const isAny = binary(call('size', front), '>', literal(0));
  return { active: isAny, edits: [...onlyIf(isAny, [reorder]), ...forEachItem(all, front, index, edits)] };
}
