// Each mutation copies the maps that it changes, so a thousand policies that each add a label would copy half a million
// labels. The copy of a wide map is therefore a version: it shares the original and a log of edits with the other
// copies, and sees the log only as far as its own last edit. A Proxy makes a version read and write as any map does.
import { deepEqual, isObject, own, setOwn, type Json, type JsonObject } from '../json.ts';

/** V8 turns an object into a hash table at about this size, and is slow to copy it from then on. */
const MIN_WIDE_KEYS = 100;

interface Edit {
  readonly key: string;
  /** This is undefined where the key was removed. */
  readonly value: Json | undefined;
  /** Its place in the log. */
  readonly at: number;
  readonly earlierOfKey: Edit | undefined;
}

interface History {
  readonly original: JsonObject;
  readonly log: Edit[];
  readonly latest: Map<string, Edit>;
}

const versions = new WeakMap<object, Version>();

class Version implements ProxyHandler<JsonObject> {
  #history: History;
  /** How many of the log's edits it sees. */
  #length: number;

  constructor(history: History, length = 0) {
    this.#history = history;
    this.#length = length;
  }

  copy(): Version {
    return new Version(this.#history, this.#length);
  }

  keysEditedSince(source: JsonObject): string[] | undefined {
    const { original, log } = this.#history;
    const other = versions.get(source);
    const start = source === original ? 0 : other && other.#history === this.#history ? other.#length : Infinity;
    return start > this.#length ? undefined : [...new Set(log.slice(start, this.#length).map(({ key }) => key))];
  }

  toPlain(): JsonObject {
    // With no prototype, V8 starts it as a hash table, and `__proto__` is an ordinary key.
    const plain = Object.create(null) as JsonObject;
    for (const key of this.ownKeys()) plain[key] = this.#read(key) as Json;
    return Object.setPrototypeOf(plain, Object.prototype) as JsonObject;
  }

  ownKeys(): string[] {
    const { original, latest } = this.#history;
    const added = [...latest.keys()].filter((key) => !Object.hasOwn(original, key));
    return [...Object.keys(original), ...added].filter((key) => !latest.has(key) || this.#read(key) !== undefined);
  }

  get(empty: JsonObject, key: string | symbol): unknown {
    const value = this.#read(key);
    return value === undefined ? Reflect.get(empty, key) : value;
  }

  has(empty: JsonObject, key: string | symbol): boolean {
    return this.#read(key) !== undefined || key in empty;
  }

  getOwnPropertyDescriptor(_: JsonObject, key: string | symbol): PropertyDescriptor | undefined {
    const value = this.#read(key);
    return value === undefined ? undefined : { value, enumerable: true, writable: true, configurable: true };
  }

  defineProperty(_: JsonObject, key: string, { value }: PropertyDescriptor): boolean {
    return this.#write(key, value as Json);
  }

  deleteProperty(_: JsonObject, key: string): boolean {
    return this.#write(key, undefined);
  }

  #read(key: string | symbol): Json | undefined {
    if (typeof key === 'symbol') return undefined;
    let edit = this.#history.latest.get(key);
    while (edit && edit.at >= this.#length) edit = edit.earlierOfKey;
    return edit ? edit.value : own(this.#history.original, key);
  }

  #write(key: string, value: Json | undefined): true {
    if (value === this.#read(key)) return true;
    // Another copy has written to the log meanwhile, as that of a policy whose patch was then dropped does.
    if (this.#length < this.#history.log.length) [this.#history, this.#length] = [historyOf(this.toPlain()), 0];
    const { log, latest } = this.#history;
    const edit = { key, value, at: this.#length++, earlierOfKey: latest.get(key) };
    log.push(edit);
    latest.set(key, edit);
    return true;
  }
}

function historyOf(original: JsonObject): History {
  return { original, log: [], latest: new Map() };
}

/** The source must not be changed from now on. */
export function copyMap(source: JsonObject): JsonObject {
  const earlier = versions.get(source);
  if (!earlier && Object.keys(source).length < MIN_WIDE_KEYS) return { ...source };
  const version = earlier?.copy() ?? new Version(historyOf(source));
  const copy = new Proxy<JsonObject>({}, version);
  versions.set(copy, version);
  return copy;
}

/** The same as `Object.keys`, which takes five times as long for a version, since it asks the Proxy about each key. */
export function keysOf(map: JsonObject): string[] {
  return versions.get(map)?.ownKeys() ?? Object.keys(map);
}

/** A value of undefined removes the key. */
export function editMap(copy: JsonObject, key: string, value: Json | undefined): void {
  if (value === undefined) delete copy[key];
  else setOwn(copy, key, value);
}

/** The only keys in which two wide maps can differ, if one descends from the other. Otherwise it gives undefined. */
export function editedKeys(left: JsonObject, right: JsonObject): string[] | undefined {
  return versions.get(left)?.keysEditedSince(right) ?? versions.get(right)?.keysEditedSince(left);
}

/** The same as `deepEqual`, but it looks only at the edited keys of a wide copy. */
export function isUnchanged(value: Json | undefined, source: Json | undefined): boolean {
  if (value === source || !isObject(value) || !isObject(source)) return deepEqual(value, source);
  const edited = editedKeys(value, source);
  const keys = edited ?? Object.keys(value);
  if (!edited && keys.length !== Object.keys(source).length) return false;
  return keys.every((key) => isUnchanged(own(value, key), own(source, key)));
}

/**
 * Replaces each version within a value by a plain map, which is quicker to read and can be sent to another thread.
 * What the value shares with `known`, at the same place, is not visited.
 */
export function withPlainMaps<T>(value: T, known?: unknown): T {
  if (value === known || typeof value !== 'object' || value === null) return value;
  const isList = Array.isArray(value);
  if (!isList && Object.getPrototypeOf(value) !== Object.prototype) return value;
  let result = (versions.get(value)?.toPlain() ?? value) as JsonObject;
  for (const key of Object.keys(result)) {
    const child = result[key] as Json;
    const plain = withPlainMaps(child, (known as JsonObject | null | undefined)?.[key]);
    if (Object.is(plain, child)) continue;
    if (result === value) result = (isList ? [...value] : { ...value }) as JsonObject;
    setOwn(result, key, plain);
  }
  return result as T;
}
