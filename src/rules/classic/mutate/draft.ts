import { isObject, own, type Json, type JsonObject } from '../../../values/json.ts';
import { copyMap } from '../../../values/json/wide-maps.ts';
import { meter } from '../../../values/meter.ts';

/** Ranks compare as words do in a dictionary, so there is always room for an item right behind another. */
type Rank = readonly number[];

/** A shorter list is quicker to scan than to index. */
const MIN_INDEXED = 16;
/** Most mutations look up one item or two, and an index of a long list costs as much as several scans. */
const SCANS_BEFORE_INDEX = 2;

const views = new WeakMap<readonly Json[], ListView>();

/**
 * The copies that one mutation has made. Nothing else holds them yet, so each turn of a loop changes them in place,
 * and a loop over a list takes time in proportion to its length. Call `finish` before anything else sees the result.
 */
export class Draft {
  readonly copies = new Set<Json>();
  readonly #lists: ListView[] = [];

  map(map: JsonObject): JsonObject {
    if (this.copies.has(map)) return map;
    const copy = copyMap(map);
    this.copies.add(copy);
    return copy;
  }

  list(list: Json[]): ListView {
    if (this.copies.has(list)) return viewOf(list);
    const view = new ListView([...list]);
    views.set(view.items, view);
    this.copies.add(view.items);
    this.#lists.push(view);
    return view;
  }

  finish(): void {
    for (const view of this.#lists.splice(0)) view.finish();
    this.copies.clear();
  }
}

export function viewOf(list: Json[]): ListView {
  let view = views.get(list);
  if (view) return view;
  view = new ListView(list);
  if (list.length >= MIN_INDEXED) views.set(list, view);
  return view;
}

/** Finds the items of a list by a field. In a draft, items get ranks, and are sorted by them only once, at the end. */
export class ListView {
  readonly items: Json[];
  #ranks: Map<number, Rank> | undefined;
  #indexes: Map<string, Map<unknown, Set<number>>> | undefined;
  #moves = 0;
  #lookups = 0;

  constructor(items: Json[]) {
    this.items = items;
  }

  /** The places of all the items, in the list's order. */
  places(): number[] {
    meter(this.items.length);
    const ranks = this.#ranks;
    if (!ranks) return this.items.map((_, at) => at);
    // The items with no rank are in order already, so only the others are sorted, and then merged in.
    const moved = this.#sorted([...ranks.keys()].sort((left, right) => left - right)).reverse();
    const isNextBefore = (at: number): boolean => (this.#compare(moved.at(-1)!, at) || moved.at(-1)! - at) < 0;
    const places: number[] = [];
    for (let at = 0; at < this.items.length; at++) {
      if (ranks.has(at)) continue;
      while (moved.length > 0 && isNextBefore(at)) places.push(moved.pop()!);
      places.push(at);
    }
    return places.concat(moved.reverse());
  }

  /** The places of the items whose `field` is `value`, in the list's order. */
  placesOf(field: string, value: Json | undefined): number[] {
    if (this.items.length < MIN_INDEXED || ++this.#lookups <= SCANS_BEFORE_INDEX) {
      return this.places().filter((at) => this.#valueAt(at, field) === value);
    }
    let index = (this.#indexes ??= new Map()).get(field);
    if (!index) {
      this.#indexes.set(field, (index = new Map()));
      for (const at of this.items.keys()) this.#enter(at, field, index);
    }
    return this.#sorted([...(index.get(value) ?? [])]);
  }

  /** `change` may alter the item in place, so it runs while the item is out of the indexes. */
  update(at: number, change: (item: Json | undefined) => Json): void {
    this.#indexes?.forEach((index, field) => index.get(this.#valueAt(at, field))?.delete(at));
    this.items[at] = change(this.items[at]);
    this.#indexes?.forEach((index, field) => this.#enter(at, field, index));
  }

  /** Puts the items at `places`, in that order, right behind the item at `anchor`, or with none at the front. */
  move(places: readonly number[], anchor?: number): void {
    const prefix = [...(anchor === undefined ? [] : this.#rankOf(anchor)), -++this.#moves];
    places.forEach((at, order) => (this.#ranks ??= new Map()).set(at, [...prefix, order]));
  }

  /** The last item takes the free place, and keeps its rank. */
  remove(at: number): void {
    const last = this.items.length - 1;
    const moved = this.items[last] as Json;
    (this.#ranks ??= new Map()).set(at, this.#rankOf(last));
    this.update(at, () => moved);
    this.#indexes?.forEach((index, field) => index.get(this.#valueAt(last, field))?.delete(last));
    this.#ranks.delete(last);
    this.items.pop();
  }

  isBefore(left: number, right: number): boolean {
    return this.#compare(left, right) < 0;
  }

  finish(): void {
    if (this.#ranks)
      this.places()
        .map((at) => this.items[at] as Json)
        .forEach((item, at) => (this.items[at] = item));
    views.delete(this.items);
  }

  #valueAt(at: number, field: string): Json | undefined {
    const item = this.items[at];
    return isObject(item) ? own(item, field) : undefined;
  }

  #enter(at: number, field: string, index: Map<unknown, Set<number>>): void {
    const value = this.#valueAt(at, field);
    index.set(value, (index.get(value) ?? new Set()).add(at));
  }

  #rankOf(at: number): Rank {
    return this.#ranks?.get(at) ?? [at];
  }

  #sorted(places: number[]): number[] {
    meter(places.length);
    return this.#ranks || this.#indexes ? places.sort((left, right) => this.#compare(left, right)) : places;
  }

  #compare(left: number, right: number): number {
    const [first, second] = [this.#rankOf(left), this.#rankOf(right)];
    for (let at = 0; at < Math.min(first.length, second.length); at++) {
      if (first[at] !== second[at]) return (first[at] as number) - (second[at] as number);
    }
    return first.length - second.length;
  }
}
