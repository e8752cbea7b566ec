import { isObject, valueAt, type Json, type JsonObject } from '../../values/json.ts';

/** Reads Helm values by dotted paths, and remembers which were taken, so that the rest can be listed. */
export class ValuesReader {
  readonly #values: JsonObject;
  readonly #taken = new Set<string>();

  constructor(values: JsonObject) {
    this.#values = values;
  }

  /** Gives undefined for a value that is missing or empty. */
  take(path: string): Json | undefined {
    this.#taken.add(path);
    return this.peek(path);
  }

  peek(path: string): Json | undefined {
    const value = valueAt(this.#values, path.split('.'));
    return isEmpty(value) ? undefined : value;
  }

  /** Whether the value is written at all, even as an empty list. */
  has(path: string): boolean {
    return valueAt(this.#values, path.split('.')) !== undefined;
  }

  list(path: string): Json[] {
    return [this.take(path) ?? []].flat();
  }

  /** The paths of the values that were not taken. */
  rest(object = this.#values, prefix = ''): string[] {
    return Object.entries(object).flatMap(([key, value]) => {
      const path = prefix + key;
      if (this.#taken.has(path) || isEmpty(value)) return [];
      return isObject(value) ? this.rest(value, `${path}.`) : [path];
    });
  }
}

function isEmpty(value: Json | undefined): boolean {
  return (
    value === undefined ||
    value === null ||
    value === '' ||
    (typeof value === 'object' && Object.keys(value).length === 0)
  );
}
