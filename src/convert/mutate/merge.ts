// `patchStrategicMerge`, translated both as JSON Patch and, where it has the same effect, as an apply configuration.
import { fieldSchema, strategicMergeKeys } from '../../kube/openapi.ts';
import { holdsAnchor, isCondition } from '../../rules/classic/mutate/overlay.ts';
import { parseAnchor } from '../../rules/classic/pattern/anchor.ts';
import { isObject, type Json, type JsonObject } from '../../values/json.ts';
import { and, binary, choose, FALSE, isFalse, isTrue, macro, not, or, TRUE } from '../cel/logic.ts';
import { call, type Cel, concat, constantOf, literal, local, method, select } from '../cel/tree.ts';
import { matchPattern } from '../pattern/pattern.ts';
import { translateText, translateValue } from '../query/template.ts';
import { at, refuse } from '../refusal.ts';
import { withName } from '../rule/environment.ts';
import { truthy } from '../value/cases.ts';
import { collect, itemsOf, some, where } from '../value/sequence.ts';
import {
  computed,
  entry,
  field,
  INTEGER,
  NULL,
  STRING,
  asPresent,
  typeOf,
  type TranslatedValue,
} from '../value/value.ts';
import { fieldsOf, type Included, isMergeable, isScalar, isStruct, type Member, plainValue } from './configuration.ts';
import { below, type Edit, forEachItem, makeIfAbsent, onlyIf, remove, set, type ResourcePart } from './edits.ts';
import { arePlainItems, mergeItems } from './keyed-items.ts';
import { type ElementReference, type TranslatedOverlay, type Patch, type PatchPlace, within } from './patch.ts';

const NOTHING: TranslatedOverlay = {
  unmet: FALSE,
  active: FALSE,
  edits: [],
  included: { ...plainValue(TRUE), when: FALSE },
};

const isRule = (item: Json): boolean =>
  holdsAnchor(item, (anchor) => isCondition(anchor) || anchor.kind === 'addition');
const isGlobal = (item: Json): boolean => holdsAnchor(item, ({ kind }) => kind === 'global');

export function translateMerge(root: ResourcePart, pattern: Json, place: PatchPlace): Patch {
  const { unmet, edits, included } = overlay({ ...root, value: asPresent(root.value) }, pattern, place);
  const part = included?.part;
  return { when: not(unmet), edits, configuration: isStruct(part) ? part : undefined };
}

/** Finds the field by which an item of a patch refers to the loop's element, as `(name): '{{ element.name }}'` does. */
export function addressOf(item: Json): ElementReference | undefined {
  for (const [written, value] of Object.entries(isObject(item) ? item : {})) {
    const anchor = parseAnchor(written);
    const isAnchored = anchor?.kind === 'condition';
    const key = isAnchored ? anchor.key : written;
    const read = typeof value === 'string' && /^\{\{\s*element\.(\w+)\s*\}\}$/.exec(value)?.[1];
    if (read === key && (isAnchored || key === 'name')) return { written, field: key, isAnchored };
  }
  return undefined;
}

function overlay(target: ResourcePart, pattern: Json, place: PatchPlace): TranslatedOverlay {
  return at(place.path, () => {
    if (isObject(pattern)) return overlayMap(target, pattern, place);
    if (Array.isArray(pattern) && isObject(pattern[0])) return overlayList(target, pattern, place);
    const env = withName(place.env, '@', () => target.value);
    return overlayValue(target, translateValue(pattern, env));
  });
}

function overlayValue(target: ResourcePart, value: TranslatedValue): TranslatedOverlay {
  const { schema } = target.value;
  const type = typeOf(value) === 'unknown' && !isFalse(value.present) ? typeOf(target.value) : typeOf(value);
  if (type === 'object') return overlayEntries(target, value);
  const isSure = isTrue(value.present);
  if (type === 'array' && strategicMergeKeys(schema)) {
    const items = itemsOf(target.value);
    if (typeOf(items.item) === 'object') refuse('a variable that stands for items of a patch');
    const others = collect(where(items, not(binary(items.item.get, 'in', value.get))));
    const edits = [set(target.path, concat([value.get, others.get], []))];
    const included = isSure && isMergeable(schema) ? plainValue(value.get) : undefined;
    return { unmet: FALSE, active: TRUE, edits, included };
  }
  const edits = [
    ...onlyIf(value.present, [set(target.path, value.get)]),
    ...onlyIf(not(value.present), [remove(target)]),
  ];
  // An apply configuration cannot remove a field, which is what null does here.
  const included = isSure && type !== 'array' && isScalar(target.value) ? plainValue(value.get) : undefined;
  return { unmet: FALSE, active: TRUE, edits, included };
}

/**
 * Merges in a variable that stands for a map such as `labels`. Each of its entries is set, or removed if it is null.
 */
function overlayEntries(target: ResourcePart, map: TranslatedValue): TranslatedOverlay {
  const values = target.value.schema?.additionalProperties;
  if (typeof values !== 'object' || !isScalar({ schema: values }) || !isTrue(map.present))
    refuse('a variable that stands for part of a patch, other than a map of texts');
  const key = local('key');
  const current = {
    value: entry(target.value, computed(key, STRING)),
    path: below(target.path, computed(key, STRING)),
  };
  const mayRemove = !isScalar({ schema: field(map, 'sample').schema });
  const isKept = mayRemove ? binary(select(map.get, key), '!=', literal(null)) : TRUE;
  const forKeys = (test: Cel, { patches }: Edit): Edit[] => {
    const keys = isTrue(test) ? map.get : macro(map.get, 'filter', key, test);
    const [only] = patches.op === 'list' ? patches.operands : [];
    return only && !isFalse(test) ? [{ when: TRUE, patches: macro(keys, 'map', key, only) }] : [];
  };
  const active = binary(call('size', map.get), '>', literal(0));
  const edits = [
    ...onlyIf(active, [makeIfAbsent(target, {})]),
    ...forKeys(isKept, set(current.path, select(map.get, key))),
    ...forKeys(and(not(isKept), current.value.present), remove(current)),
  ];
  const included =
    !mayRemove && isMergeable(target.value.schema) ? { ...plainValue(map.get), when: active } : undefined;
  return { unmet: FALSE, active, edits, included };
}

function overlayMap(target: ResourcePart, pattern: JsonObject, place: PatchPlace): TranslatedOverlay {
  if (Object.hasOwn(pattern, '$patch')) refuse('a $patch directive');
  const parts = Object.entries(pattern).map(([text, wanted]) =>
    overlayField(target, text, wanted, within(place, text)),
  );
  const active = or(...parts.map((part) => part.active));
  const ofAbsent =
    isTrue(target.value.present) || isFalse(target.value.present)
      ? active
      : overlayMap({ ...target, value: { ...NULL, schema: target.value.schema } }, pattern, place).active;
  const members = parts.flatMap(({ key, included }): Member[] => (included ? [{ ...included, key }] : []));
  return {
    unmet: or(...parts.map(({ unmet }) => unmet)),
    active,
    edits: asOneValue(target, parts) ?? [
      ...onlyIf(ofAbsent, [makeIfAbsent(target, {})]),
      ...parts.flatMap(({ edits }) => edits),
    ],
    included: members.length === parts.length ? fieldsOf(target.value, members) : undefined,
  };
}

/** A map that is known to be absent is added whole, if each of its fields is a plain value. */
function asOneValue(target: ResourcePart, parts: readonly (TranslatedOverlay & { key: Cel })[]): Edit[] | undefined {
  if (!isFalse(target.value.present) || parts.length === 0) return undefined;
  const entries = parts.flatMap(({ key, edits }) => {
    const [only, ...others] = edits.filter(({ when }) => !isFalse(when));
    return only?.value && others.length === 0 && isTrue(only.when) ? [[key, only.value] as const] : [];
  });
  return entries.length === parts.length ? [set(target.path, { op: 'map', entries })] : undefined;
}

function overlayField(
  target: ResourcePart,
  text: string,
  wanted: Json,
  place: PatchPlace,
): TranslatedOverlay & { key: Cel } {
  const anchor = parseAnchor(text);
  const isSpecial = anchor && (isCondition(anchor) || anchor.kind === 'addition');
  const name = at(place.path, () => translateValue(isSpecial ? anchor.key : text, place.env));
  const key = name.get;
  // A field of an absent map is absent too, but its schema still says what may be written there.
  const found = entry(target.value, name);
  const value = { ...found, schema: found.schema ?? fieldSchema(target.value.schema, String(constantOf(key))) };
  const child = (current: TranslatedValue): TranslatedOverlay =>
    overlay({ value: current, path: below(target.path, name) }, wanted, place);
  if (anchor?.kind === 'addition') {
    const { unmet, active, edits, included } = child({ ...NULL, schema: value.schema });
    const isAbsent = not(value.present);
    return {
      key,
      unmet: and(isAbsent, unmet),
      active: and(isAbsent, active),
      edits: onlyIf(isAbsent, edits),
      included: included && unlessPresent(value, included),
    };
  }
  if (!isSpecial) return { ...child(value), key };
  if (isObject(wanted) && Object.keys(wanted).some((each) => parseAnchor(each)?.kind === 'addition')) {
    const added = child(asPresent(value));
    return { ...added, key, unmet: or(not(value.present), added.unmet) };
  }
  // An item with no name is never changed, so any name will do.
  const isAnyName = anchor.key === 'name' && (wanted === '*' || wanted === '?*');
  const holds =
    isAnyName || isFalse(value.present)
      ? TRUE
      : matchPattern(asPresent(value), wanted, { path: place.path, text: (each) => translateText(each, place.env) })
          .pass;
  return { ...NOTHING, key, unmet: not(and(value.present, holds)) };
}

/** A default for a scalar reads best as `field.orValue(default)`, which writes back the value that is there. */
function unlessPresent(current: TranslatedValue, { when, part }: Included): Included {
  if (part.form !== 'value' || !isTrue(when) || !isScalar(current) || isFalse(current.present))
    return { when: and(not(current.present), when), part };
  return plainValue(
    current.optional
      ? method(current.optional, 'orValue', part.value)
      : choose(current.present, current.get, part.value),
  );
}

function overlayList(target: ResourcePart, pattern: Json[], place: PatchPlace): TranslatedOverlay {
  const unmet = or(
    ...pattern.map((item, index) => (isGlobal(item) ? holdsForNone(target, item, within(place, index)) : FALSE)),
  );
  const rest = pattern.filter((item) => !isGlobal(item));
  const [rule, ...otherRules] = rest.filter((item) => isRule(item) || (place.elementFor && addressOf(item)));
  if (otherRules.length > 0) refuse('several items with anchors in one list of a patch');
  const plain = rest.filter((item) => item !== rule);
  if (!arePlainItems(plain)) refuse('a list of a patch that mixes maps with other values');
  const edited = rule === undefined ? undefined : editItems(target, rule, within(place, pattern.indexOf(rule)));
  const merged = plain[0] && mergeItems(target, plain, within(place, pattern.indexOf(plain[0])), overlay);
  if (!edited || !merged) return { ...(edited ?? merged ?? NOTHING), unmet };
  if (!strategicMergeKeys(target.value.schema) || merged.edits.length === 1)
    refuse('plain items beside an item with anchors in this list of a patch');
  return { unmet, active: TRUE, edits: [...edited.edits, ...merged.edits], included: undefined };
}

/** An empty list has no item that breaks a global condition, so the condition holds for it. */
function holdsForNone(target: ResourcePart, item: Json, place: PatchPlace): Cel {
  const isMet = (value: TranslatedValue): Cel => not(overlay({ ...target, value }, item, place).unmet);
  const hasItems = some(itemsOf(target.value), () => TRUE);
  return or(not(target.value.present), and(hasItems, not(some(itemsOf(target.value), isMet))));
}

/** Changes the existing items that meet the anchors of `pattern`. */
function editItems(target: ResourcePart, pattern: Json, place: PatchPlace): TranslatedOverlay {
  if (isFalse(target.value.present)) return NOTHING;
  if (place.isRepeated) refuse('a loop whose patch picks list items by anything but a field of its element');
  const [all, index] = [itemsOf(target.value), local('i')];
  const address = place.elementFor && addressOf(pattern);
  const element = address && place.elementFor?.(target.value, all.item, address);
  // The classic engine never lets such a pattern rename an item.
  const fields = Object.entries(pattern as JsonObject).filter(([key]) => key !== address?.written && key !== 'name');
  const { unmet, active, edits, included } = overlay(
    { value: all.item, path: below(target.path, computed(index, INTEGER)) },
    Object.fromEntries(fields),
    element ? { path: place.path, env: element.env } : place,
  );
  const name = field(all.item, 'name');
  const asksForName = (pattern as JsonObject)['(name)'] === '?*';
  const isChosen = and(isTrue(name.present) && !asksForName ? TRUE : truthy(name), element?.holds ?? TRUE, not(unmet));
  const [loop] = where(all, isChosen).loops;
  if (!loop) return NOTHING;
  const { schema } = target.value;
  // An apply configuration may not name an item twice, and a container may repeat an environment variable.
  const isByName = schema?.['x-kubernetes-list-map-keys']?.join() === 'name' && schema.items?.title !== 'EnvVar';
  const part = isByName && isStruct(included?.part) ? included.part : undefined;
  const item = part && fieldsOf(all.item, [{ ...plainValue(name.get), key: literal('name') }, ...part.members]);
  return {
    unmet: FALSE,
    active: some(where(all, and(isChosen, active)), () => TRUE),
    edits: forEachItem(loop, index, edits, { isSplit: place.env.target === 'native' }),
    included: item && {
      when: target.value.present,
      part: { form: 'each', loop: { ...loop, over: target.value.get }, item: item.part },
    },
  };
}
