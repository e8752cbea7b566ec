import { type Json, type JsonObject, setOwn } from '../../values/json.ts';
import { charge } from '../cost.ts';
import { fail } from '../errors.ts';
import { Uint, wholeNumberIn } from './numbers.ts';
import { isInt, isPlainMap, Opaque, type PlainMap, typeNameOf, type Value } from './value.ts';
import { meter } from '../../values/meter.ts';

type Entry = readonly [key: Value, value: Value];

/** Numbers that are equal are one key, whatever their types. */
function identityOf(key: Value): Value | undefined {
  return typeof key === 'string' || typeof key === 'boolean' ? key : wholeNumberIn(key);
}

/** A map with a key that is not a string. */
class KeyedMap extends Opaque {
  readonly entries = new Map<Value | undefined, Entry>();

  get typeName(): string {
    return 'map';
  }

  override field(name: string): Value | undefined {
    return entryOf(this, name);
  }

  override toPlain(): Value {
    return fail('a map with a key that is not a string has no JSON form');
  }
}

export type MapValue = PlainMap | KeyedMap;

export function isMap(value: Value): value is MapValue {
  return isPlainMap(value) || value instanceof KeyedMap;
}

export function entryOf(map: MapValue, key: Value): Value | undefined {
  if (map instanceof KeyedMap) return map.entries.get(identityOf(key))?.[1];
  return typeof key === 'string' && Object.hasOwn(map, key) ? map[key] : undefined;
}

export function keysOf(map: MapValue): readonly Value[] {
  const keys = map instanceof KeyedMap ? Array.from(map.entries.values(), ([key]) => key) : Object.keys(map);
  charge(keys.length);
  return keys;
}

export function entriesOf(map: MapValue): readonly Entry[] {
  const keys = keysOf(map);
  meter(8 * keys.length);
  return keys.map((key) => [key, entryOf(map, key) as Value]);
}

/** Builds a plain object for as long as the keys allow. */
export class MapBuilder {
  map: MapValue = {};

  has(key: Value): boolean {
    return entryOf(this.map, key) !== undefined;
  }

  set(key: Value, value: Value): void {
    meter(10);
    if (!(this.map instanceof KeyedMap)) {
      if (typeof key === 'string') return setOwn(this.map as JsonObject, key, value as Json);
      const keyed = new KeyedMap();
      for (const entry of entriesOf(this.map)) keyed.entries.set(entry[0], entry);
      this.map = keyed;
    }
    if (!(typeof key === 'string' || typeof key === 'boolean' || isInt(key) || key instanceof Uint)) {
      fail(`unsupported key type: ${typeNameOf(key)}`);
    }
    this.map.entries.set(identityOf(key), [key, value]);
  }
}
