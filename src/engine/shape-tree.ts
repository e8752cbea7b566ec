import type { Shape } from '../runtime/shape.ts';
import { isObject, type Json, type JsonObject } from '../values/json.ts';
import { meter } from '../values/meter.ts';

/** Each shape is one bit of a small integer. */
export const MAX_SHAPES = 30;

interface Test {
  readonly bit: number;
  readonly holds: (value: Json) => boolean;
}

/** Several shapes laid over each other. A field that many of them describe is read once. */
export class ShapeTree {
  /** These have a bit for each shape that wants this value to be a map, or a list. */
  #wantMap = 0;
  #wantList = 0;
  readonly #fields: Record<string, ShapeTree | undefined> = Object.create(null);
  readonly #required: { readonly key: string; bits: number }[] = [];
  #item: ShapeTree | undefined;
  readonly #tests: Test[] = [];

  add(shape: Shape, bit: number): void {
    if (shape.type === 'value') {
      this.#tests.push({ bit, holds: shape.holds });
    } else if (shape.type === 'list') {
      this.#wantList |= bit;
      (this.#item ??= new ShapeTree()).add(shape.item, bit);
    } else {
      this.#wantMap |= bit;
      const required = new Map(this.#required.map((field) => [field.key, field]));
      for (const { key, shape: inner, isOptional } of shape.fields) {
        (this.#fields[key] ??= new ShapeTree()).add(inner, bit);
        if (isOptional) continue;
        const known = required.get(key);
        if (known) known.bits |= bit;
        else this.#required.push({ key, bits: bit });
      }
    }
  }

  /** Gives the bits of the shapes that the value does not have. */
  misfits(value: Json): number {
    let bits = 0;
    for (let at = 0; at < this.#tests.length; at++) {
      const test = this.#tests[at] as Test;
      if (!test.holds(value)) bits |= test.bit;
    }
    if (this.#wantMap) bits |= isObject(value) ? this.#misfitsOfFields(value) : this.#wantMap;
    if (!this.#item) return bits;
    if (!Array.isArray(value)) return bits | this.#wantList;
    meter(value.length);
    for (const item of value) bits |= this.#item.misfits(item);
    return bits;
  }

  /** Most fields that policies name are absent, so it is quicker to go by the keys that the map has. */
  #misfitsOfFields(map: JsonObject): number {
    let bits = 0;
    let steps = this.#required.length;
    for (const key in map) {
      const field = this.#fields[key];
      if (field) bits |= field.misfits(map[key] as Json);
      steps++;
    }
    for (const field of this.#required) if (map[field.key] === undefined) bits |= field.bits;
    meter(steps);
    return bits;
  }
}
