import { deepEqual, isNumeric, type Json, type JsonObject, own, setOwn } from '../../values/json.ts';
import { functionError } from '../errors.ts';
import type { QueryState } from '../run.ts';
import { sortedEntries, sortedKeys } from '../../values/text/go-format.ts';
import { define, defineVariadic, type Numeric } from './definition.ts';
import { meter } from '../../values/meter.ts';
import { charactersOf } from '../../values/text/characters.ts';

/** To add a key to a map takes as long as this many steps. */
const UNITS_FOR_AN_ENTRY = 15;

export const collectionFunctions = [
  define('length', ['string|array|object'], 'number', 'how many characters, items or keys there are', length),
  define('contains', ['array|string', 'any'], 'bool', 'whether a list has an item, or a text has a part', contains),
  define('keys', ['object'], 'array[string]', 'the keys of a map, sorted', sortedKeys),
  define('values', ['object'], 'array', 'the values of a map, in the order of its sorted keys', (object) =>
    sortedEntries(object).map(([, value]) => value),
  ),
  define('map', ['expref', 'array'], 'array', 'an expression of each item, keeping nulls', (expression, items) =>
    items.map((item) => expression(item)),
  ),
  define('reverse', ['array|string'], 'array|string', 'a list or a text, backwards', (value) =>
    typeof value === 'string' ? charactersOf(value).reverse().join('') : value.toReversed(),
  ),
  defineVariadic('merge', 'object', 'object', 'the keys of all the maps, a later one winning', (objects, run) => {
    const merged: JsonObject = {};
    for (const object of objects) {
      const keys = Object.keys(object);
      run.spend(keys.length);
      meter(UNITS_FOR_AN_ENTRY * keys.length);
      for (const key of keys) setOwn(merged, key, object[key] as Json);
    }
    return merged;
  }),
  defineVariadic(
    'not_null',
    'any',
    'any',
    'the first argument that is not null',
    (values) => values.find((value) => value !== null) ?? null,
  ),
  define('lookup', ['object|array', 'string|number'], 'any', 'the value at a key or an index, or null', lookup),
  define(
    'items',
    ['object|array', 'string', 'string'],
    'array',
    'each entry as a map of its key and its value, under the two names given',
    itemsOf,
  ),
  define('object_from_lists', ['array', 'array'], 'object', 'a map of these keys to those values', objectFromLists),
];

function itemsOf(collection: JsonObject | Json[], keyName: string, valueName: string): Json {
  if (Array.isArray(collection)) meter(UNITS_FOR_AN_ENTRY * collection.length);
  const entries = Array.isArray(collection) ? [...collection.entries()] : sortedEntries(collection);
  return entries.map(([key, value]) => ({ [keyName]: key, [valueName]: value }));
}

function objectFromLists(keys: Json[], values: Json[]): Json {
  meter(UNITS_FOR_AN_ENTRY * keys.length);
  return Object.fromEntries(
    keys.map((key, at) => {
      if (typeof key === 'object') throw functionError('object_from_lists', 'argument #1 is not of type StringArray');
      return [String(key), values[at] ?? null];
    }),
  );
}

function length(value: string | Json[] | JsonObject, run: QueryState): number {
  if (typeof value === 'string') return /[\ud800-\udbff]/.test(value) ? charactersOf(value).length : value.length;
  if (Array.isArray(value)) return value.length;
  const count = Object.keys(value).length;
  run.spend(count);
  return count;
}

function contains(whole: string | Json[], part: Json, run: QueryState): boolean {
  if (typeof whole === 'string') return typeof part === 'string' && whole.includes(part);
  if (typeof part !== 'object' || part === null) return whole.includes(part);
  run.spendOnContents(whole);
  return whole.some((item) => deepEqual(item, part));
}

function lookup(collection: JsonObject | Json[], key: string | Numeric): Json {
  if (!Array.isArray(collection)) {
    if (typeof key !== 'string') throw functionError('lookup', 'argument #2 is not of type String');
    return own(collection, key) ?? null;
  }
  if (!isNumeric(key)) throw functionError('lookup', 'argument #2 is not of type Number');
  const index = Number(key);
  if (!Number.isInteger(index))
    throw functionError('lookup', `argument #2: expected an integer number but got: ${key}`);
  return collection[index] ?? null;
}
