import { parseAnchor, type Anchor } from '../pattern/anchor.ts';
import { compileMatcher } from '../pattern/matcher.ts';
import { isObject, own, setOwn, type Json, type JsonObject } from '../../../values/json.ts';
import { parseQuantity } from '../../../values/quantity.ts';
import { parseDuration } from '../../../values/time/duration.ts';
import { RANGE } from '../pattern/scalar.ts';
import { viewOf } from './draft.ts';
import { ItemEdit, type MergePatch } from './merge.ts';
import { meter } from '../../../values/meter.ts';

/** A condition that did not hold. In a list it rules out one item; a global one rules out the whole patch. */
export class Unmet {
  readonly isGlobal: boolean;

  constructor(isGlobal: boolean) {
    this.isGlobal = isGlobal;
  }
}

const UNMET = new Unmet(false);
const UNMET_GLOBAL = new Unmet(true);

/**
 * Settles the anchors of a `patchStrategicMerge` against a value. Undefined means that there is nothing to merge. An empty
 * map is such a case, except in a plain item of a list, where `podSelector: {}` or `emptyDir: {}` is part of the item.
 */
export type Overlay = (current: Json | undefined, isInItem?: boolean) => MergePatch | Unmet | undefined;

const EMPTY_MAP: Overlay = (_, isInItem) => (isInItem ? {} : undefined);

type Child = (part: Json) => Overlay;

export function buildOverlay(level: Json, child: Child): Overlay {
  if (isObject(level)) return Object.keys(level).length > 0 ? buildMap(level, child) : EMPTY_MAP;
  if (Array.isArray(level) && isObject(level[0])) return buildList(level, child);
  return () => level;
}

function buildMap(map: JsonObject, child: Child): Overlay {
  const conditions: { key: string; holds: (value: Json) => boolean; unmet: Unmet }[] = [];
  const fields: { key: string; overlay: Overlay; onlyIfAbsent: boolean }[] = [];
  for (const text in map) {
    meter(3);
    const value = map[text] as Json;
    const anchor = parseAnchor(text);
    if (anchor && isCondition(anchor)) {
      // `(key)` around additions asks only that the key be there.
      const adds = isObject(value) && Object.keys(value).some((key) => parseAnchor(key)?.kind === 'addition');
      const holds = adds ? () => true : compileCondition(value);
      if (anchor.kind === 'global') conditions.unshift({ key: anchor.key, holds, unmet: UNMET_GLOBAL });
      else conditions.push({ key: anchor.key, holds, unmet: UNMET });
      if (adds) fields.push({ key: anchor.key, overlay: child(value), onlyIfAbsent: false });
    } else {
      const onlyIfAbsent = anchor?.kind === 'addition';
      fields.push({ key: onlyIfAbsent ? anchor.key : text, overlay: child(value), onlyIfAbsent });
    }
  }
  return (current, isInItem) => {
    meter(5 + 8 * fields.length);
    const existing = isObject(current) ? current : {};
    for (const { key, holds, unmet } of conditions) {
      const found = own(existing, key);
      if (found === undefined || !holds(found)) return unmet;
    }
    let patch: JsonObject | undefined;
    for (const { key, overlay, onlyIfAbsent } of fields) {
      const found = own(existing, key);
      const part = onlyIfAbsent && found !== undefined ? undefined : overlay(found, isInItem);
      if (part instanceof Unmet) return part;
      if (part !== undefined) setOwn((patch ??= {}), key, part as Json);
    }
    return patch;
  };
}

function compileCondition(pattern: Json): (found: Json) => boolean {
  // A loop builds `(name): '{{ element.name }}'` for each item, and then meets only the item of that name.
  let matcher = isPlainName(pattern) ? undefined : compileMatcher(pattern);
  return (found) => (!matcher && found === pattern) || !(matcher ??= compileMatcher(pattern))(found);
}

/** A plain item is merged in. An item with anchors is a rule for the items that are there already. */
function buildList(list: Json[], child: Child): Overlay {
  const items = list.map((item) => {
    meter(3);
    const isRule = holdsAnchor(item, makesRule);
    const name = isObject(item) ? own(item, '(name)') : undefined;
    return {
      overlay: child(item),
      name: isPlainName(name) ? name : undefined,
      isRule,
      isGlobal: isRule && holdsAnchor(item, ({ kind }) => kind === 'global'),
    };
  });
  return (current) => {
    const plain: MergePatch[] = [];
    const edits: ItemEdit[] = [];
    for (const { overlay, name, isRule, isGlobal } of items) {
      if (isGlobal) {
        if (!holdsForSome(overlay, current)) return UNMET_GLOBAL;
      } else if (isRule) {
        for (const edit of editsOf(overlay, current, name)) edits.push(edit);
      } else {
        const part = overlay(undefined, true);
        if (isPatch(part)) plain.push(part);
      }
    }
    return plain.length + edits.length > 0 ? [...plain, ...edits] : undefined;
  };
}

function makesRule(anchor: Anchor): boolean {
  return isCondition(anchor) || anchor.kind === 'addition';
}

/** Whether a pattern asks for one text: it is no wildcard, and cannot equal another text as a number would. */
function isPlainName(pattern: Json | undefined): pattern is string {
  if (typeof pattern !== 'string' || pattern === 'true' || pattern === 'false') return false;
  if (/^[A-Za-z][\w.-]*$/.test(pattern)) return true;
  return (
    /^[\w.-]+$/.test(pattern) && !RANGE.test(pattern) && !parseQuantity(pattern) && parseDuration(pattern) === undefined
  );
}

function holdsForSome(overlay: Overlay, current: Json | undefined): boolean {
  const results = (Array.isArray(current) ? current : [undefined]).map((item) => overlay(item));
  return !results.includes(UNMET_GLOBAL) || results.some((result) => !(result instanceof Unmet));
}

// Kyverno can address an item only by its name, so a policy does not expect items without one to change.
function editsOf(overlay: Overlay, current: Json | undefined, name: string | undefined): ItemEdit[] {
  const view = viewOf(Array.isArray(current) ? current : []);
  const edits: ItemEdit[] = [];
  for (const index of name === undefined ? view.places() : view.placesOf('name', name)) {
    const item = view.items[index];
    if (!isObject(item) || !item['name']) continue;
    const part = overlay(item) as Json | Unmet | undefined;
    if (!isPatch(part) || !isObject(part)) continue;
    // A rule is for every item that it fits, so a name in it must not rename them.
    part['name'] = item['name'];
    edits.push(new ItemEdit(index, part));
  }
  return edits;
}

function isPatch(result: MergePatch | Unmet | undefined): result is MergePatch {
  return result !== undefined && !(result instanceof Unmet);
}

export function isCondition({ kind }: Anchor): boolean {
  return kind === 'condition' || kind === 'global';
}

export function holdsAnchor(value: Json, isWanted: (anchor: Anchor) => boolean): boolean {
  if (Array.isArray(value)) return value.some((item) => holdsAnchor(item, isWanted));
  if (!isObject(value)) return false;
  for (const key in value) {
    const anchor = parseAnchor(key);
    if ((anchor && isWanted(anchor)) || holdsAnchor(value[key] as Json, isWanted)) return true;
  }
  return false;
}
