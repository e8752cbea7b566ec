import { deepEqual, isObject, own, type Json, type JsonObject } from '../json.ts';
import type { PatchOperation } from './patch.ts';
import { escapePointerStep } from './pointer.ts';
import { editedKeys } from './wide-maps.ts';

/** How far ahead a list is searched for an item that moved. Past it the patch is longer, and still right. */
const MAX_LOOKAHEAD = 64;

/** A small JSON Patch that turns one value into the other. Subtrees that they share are not visited. */
export function diff(before: Json, after: Json): PatchOperation[] {
  const patch: PatchOperation[] = [];
  diffValues(before, after, '', patch);
  return patch;
}

function diffValues(before: Json, after: Json, path: string, patch: PatchOperation[]): void {
  if (before === after) return;
  if (Array.isArray(before) && Array.isArray(after)) diffLists(before, after, path, patch);
  else if (isObject(before) && isObject(after)) diffObjects(before, after, path, patch);
  else patch.push({ op: 'replace', path, value: after });
}

function diffObjects(before: JsonObject, after: JsonObject, path: string, patch: PatchOperation[]): void {
  const edited = editedKeys(after, before);
  const oldKeys = edited?.filter((key) => Object.hasOwn(before, key)) ?? Object.keys(before);
  for (const key of oldKeys) {
    if (!Object.hasOwn(after, key)) patch.push({ op: 'remove', path: `${path}/${escapePointerStep(key)}` });
  }
  for (const key of edited ? new Set([...oldKeys, ...edited]) : Object.keys(after)) {
    const old = own(before, key);
    const value = own(after, key);
    if (old === value || value === undefined) continue;
    const place = `${path}/${escapePointerStep(key)}`;
    if (old === undefined) patch.push({ op: 'add', path: place, value });
    else diffValues(old, value, place, patch);
  }
}

function diffLists(before: Json[], after: Json[], path: string, patch: PatchOperation[]): void {
  let from = 0;
  let to = 0;
  while (from < before.length || to < after.length) {
    const old = before[from];
    const value = after[to];
    const surplus = before.length - from - (after.length - to);
    if (value === undefined || (surplus > 0 && !isSameItem(old, value) && isAhead(before, from, surplus, value))) {
      patch.push({ op: 'remove', path: `${path}/${to}` });
      from++;
    } else if (old === undefined || (surplus < 0 && !isSameItem(old, value) && isAhead(after, to, -surplus, old))) {
      patch.push({ op: 'add', path: `${path}/${to++}`, value });
    } else {
      diffValues(old, value, `${path}/${to++}`, patch);
      from++;
    }
  }
}

function isAhead(list: Json[], at: number, distance: number, wanted: Json): boolean {
  return list.slice(at + 1, at + 1 + Math.min(distance, MAX_LOOKAHEAD)).some((item) => isSameItem(item, wanted));
}

// Most Kubernetes lists are keyed by name, so an edited container still lines up with what it was.
function isSameItem(left: Json | undefined, right: Json): boolean {
  if (isObject(left) && isObject(right) && typeof left.name === 'string') return left.name === right.name;
  return deepEqual(left, right);
}
