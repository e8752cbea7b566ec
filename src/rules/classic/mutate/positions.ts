import { isObject, valueAt, type Json } from '../../../values/json.ts';
import type { PatchOperation } from '../../../values/json/patch.ts';
import { parsePointer } from '../../../values/json/pointer.ts';

/** An item that a `foreach` is visiting: its `element` and `elementIndex`. */
export interface Visited {
  readonly element: Json | undefined;
  readonly index: number;
}

/**
 * Follows list items through the patches of one `foreach`. The loop numbers the items before it changes anything, so
 * once a patch has removed or inserted one, `{{elementIndex}}` must be translated to where its item now stands.
 */
export class Positions {
  readonly #original: Json;
  /** For each list that has shifted, the original index of each item. An inserted item has a negative number. */
  readonly #shifted = new Map<string, number[]>();
  #inserted = 0;
  #lastRemoved: { items: number[]; at: number; was: number } | undefined;

  constructor(original: Json) {
    this.#original = original;
  }

  /** The present index of a visited item in the list at `pointer`, or undefined if the loop has removed it. */
  find(resource: Json, pointer: string, { element, index }: Visited, isInsertion: boolean): number | undefined {
    this.#lastRemoved = undefined;
    const steps = parsePointer(pointer);
    const path = this.#originalPath(steps);
    const [before, now] = [valueAt(this.#original, path), valueAt(resource, steps)];
    if (!Array.isArray(before) || !Array.isArray(now)) return index;
    // A loop over a filtered list, such as `volumes[?hostPath]`, numbers only the items that it kept.
    const indexIn = (list: Json[]): number =>
      list[index] === element ? index : isObject(element) ? list.indexOf(element) : -1;
    let was = indexIn(before);
    if (was < 0) {
      if (isObject(element) && now.includes(element)) return now.indexOf(element);
      // The loop is over some other list, and builds this one up.
      if (isInsertion || index >= before.length) return index;
      was = index;
    }
    const at = this.#shifted.get(JSON.stringify(path))?.indexOf(was) ?? was;
    return at < 0 ? undefined : at;
  }

  /** Call this with each operation, and with the resource as it is just before that operation. */
  record(resource: Json, operation: PatchOperation): void {
    const { op, path } = operation;
    if (op === 'remove' || op === 'move') this.#shift(resource, op === 'move' ? operation.from : path, 'remove');
    if (op === 'add' || op === 'copy' || op === 'move') this.#shift(resource, path, 'insert');
  }

  #shift(resource: Json, pointer: string, change: 'remove' | 'insert'): void {
    const steps = parsePointer(pointer);
    const last = steps.pop();
    const list = valueAt(resource, steps);
    if (!Array.isArray(list)) return;
    const key = JSON.stringify(this.#originalPath(steps));
    const items = this.#shifted.get(key) ?? [...list.keys()];
    this.#shifted.set(key, items);
    const end = change === 'insert' ? items.length + 1 : items.length;
    const at = last === '-' ? items.length : Number(last) < 0 ? Number(last) + end : Number(last);
    if (!(at >= 0 && at < end)) return;
    const removed = this.#lastRemoved;
    this.#lastRemoved = change === 'remove' ? { items, at, was: items.splice(at, 1)[0] as number } : undefined;
    // A patch that removes an item and adds another in its place has replaced it.
    const isReplacement = removed?.items === items && removed.at === at;
    if (change === 'insert') items.splice(at, 0, isReplacement ? removed.was : -++this.#inserted);
  }

  #originalPath(steps: readonly string[]): string[] {
    const path: string[] = [];
    for (const step of steps) path.push(String(this.#shifted.get(JSON.stringify(path))?.[Number(step)] ?? step));
    return path;
  }
}
