import { isNumeric, isObject, own, type Json, type JsonObject, type JsonPath } from '../values/json.ts';
import { editedKeys } from '../values/json/wide-maps.ts';
import { meter } from '../values/meter.ts';
import { commonEnds } from '../values/list-changes.ts';
import { didYouMean } from '../values/text/nearest.ts';
import { formatPointer } from '../values/json/pointer.ts';
import { mayBeNewerField } from './newer-fields.ts';
import { fieldSchema, isClosed, schemaAt, type Schema } from './openapi.ts';

export interface SchemaFault {
  readonly kind: 'unknown-field' | 'missing-field' | 'wrong-type' | 'bad-value';
  readonly path: JsonPath;
  readonly message: string;
  readonly fix?: string | undefined;
  /** Whether it lies within a field that an API server takes unchecked. */
  readonly unchecked: boolean;
}

/** The check stops after this many faults, since each one costs a search for the nearest name. */
const MAX_FAULTS = 100;

const TYPE_NAMES = {
  object: 'a map',
  array: 'a list',
  string: 'a string',
  integer: 'an integer',
  number: 'a number',
  boolean: 'a boolean',
};

/** A null field counts as absent. Subtrees that are also in `known`, at the same place or in the same list, are not visited. */
export function schemaFaults(schema: Schema, value: Json, known?: Json): SchemaFault[] {
  const walk = new Walk();
  walk.visit(schema, value, known);
  return walk.faults;
}

/** The errors that a mutation added. Subtrees that the two values share cost nothing. */
export function newSchemaErrors(schema: Schema | undefined, before: Json, after: Json): string[] {
  if (!schema) return [];
  const isNewerField = ({ kind, path }: SchemaFault): boolean =>
    kind === 'unknown-field' && mayBeNewerField(String(path.at(-1)), schemaAt(schema, path.slice(0, -1)) ?? {}, schema);
  const faults = schemaFaults(schema, after, before).filter((fault) => !isNewerField(fault));
  if (faults.length === 0) return [];
  // Indices are left out, because a mutation may move an item that was already wrong.
  const identify = ({ path, message }: SchemaFault): string =>
    `${path.filter((step) => typeof step === 'string').join('/')} ${message}`;
  const old = schemaFaults(schema, before, after).map(identify);
  const isNew = (fault: SchemaFault): boolean => {
    const at = old.indexOf(identify(fault));
    if (at >= 0) old.splice(at, 1);
    return at < 0;
  };
  return faults.filter(isNew).map(({ path, message }) => `${formatPointer(path) || '/'}: ${message}`);
}

export function typeOf(value: Json): Schema['type'] {
  if (isNumeric(value)) return typeof value === 'bigint' || Number.isInteger(value) ? 'integer' : 'number';
  if (typeof value === 'string') return 'string';
  if (typeof value === 'boolean') return 'boolean';
  if (value === null) return undefined;
  return Array.isArray(value) ? 'array' : 'object';
}

export function describeType(type: Schema['type']): string {
  return type ? TYPE_NAMES[type] : 'null';
}

/** The types that a schema allows. None means any. */
export function allowedTypes(schema: Schema): NonNullable<Schema['type']>[] {
  if (schema.type) return [schema.type];
  if (schema['x-kubernetes-int-or-string']) return ['string', 'integer'];
  return (schema.shapes?.() ?? schema.oneOf ?? []).flatMap(allowedTypes);
}

export function allowsType(schema: Schema, type: Schema['type']): boolean {
  if (type && schema.type === type) return true;
  const allowed = allowedTypes(schema);
  return allowed.length === 0 || allowed.some((name) => name === type || (name === 'number' && type === 'integer'));
}

class Walk {
  readonly faults: SchemaFault[] = [];
  readonly #path: (string | number)[] = [];
  #unchecked = 0;

  visit(schema: Schema, value: Json, known: Json | undefined): void {
    if (value === known || this.faults.length >= MAX_FAULTS) return;
    meter(4);
    const type = typeOf(value);
    if (!allowsType(schema, type)) return this.#wrongType(schema, value);
    const shape = schema.shapes?.().find((candidate) => candidate.type === type);
    if (shape) {
      this.#unchecked++;
      this.visit(shape, value, known);
      this.#unchecked--;
    } else if (Array.isArray(value)) this.#visitList(schema, value, Array.isArray(known) ? known : []);
    else if (isObject(value)) this.#visitObject(schema, value, isObject(known) ? known : {});
    else if (typeof value === 'string') this.#visitText(schema, value);
    else if (isNumeric(value)) this.#checkRange('the value', value, schema.minimum, schema.maximum);
  }

  #visitList(schema: Schema, list: Json[], known: Json[]): void {
    this.#checkRange('the number of items', list.length, schema.minItems, schema.maxItems);
    if (!schema.items) return;
    // A merge moves the items that it names to the front, so those that it leaves alone shift.
    const { head, tail } = commonEnds(known, list);
    const unchanged = known.length > 1 ? new Set(known.slice(head, known.length - tail)) : undefined;
    for (let at = head; at < list.length - tail; at++) {
      const item = list[at] as Json;
      if (unchanged?.has(item)) continue;
      this.#path.push(at);
      this.visit(schema.items, item, known[at]);
      this.#path.pop();
    }
  }

  #visitObject(schema: Schema, object: JsonObject, known: JsonObject): void {
    const meant: (string | undefined)[] = [];
    for (const key of editedKeys(object, known) ?? Object.keys(object)) {
      const value = own(object, key) ?? null;
      const before = own(known, key);
      if (value === null || value === before || this.faults.length >= MAX_FAULTS) continue;
      const field = fieldSchema(schema, key);
      this.#path.push(key);
      if (field) this.visit(field, value, before);
      else if (isClosed(schema)) {
        const fix = didYouMean(key, Object.keys(schema.properties ?? {}));
        meant.push(fix);
        this.#report('unknown-field', `unknown field "${key}"`, fix);
      }
      this.#path.pop();
    }
    if (schema.required || schema.not || schema.oneOf) this.#checkPresence(schema, object, meant);
  }

  /** `meant` holds the hints for unknown fields, since a field that is only misspelt is not also missing. */
  #checkPresence(schema: Schema, object: JsonObject, meant: readonly (string | undefined)[]): void {
    const isSet = (key: string): boolean => (own(object, key) ?? null) !== null;
    for (const key of schema.required ?? []) {
      if (!isSet(key) && !meant.some((fix) => fix?.includes(`"${key}"`)))
        this.#report('missing-field', `missing required field "${key}"`);
    }
    if (isPresenceRule(schema.not) && schema.not.required.every(isSet)) {
      this.#report('bad-value', `${schema.not.required.join(' and ')} cannot be used together`);
    }
    const { oneOf } = schema;
    if (oneOf?.every(isPresenceRule) && oneOf.filter((rule) => rule.required.every(isSet)).length !== 1) {
      this.#report(
        'bad-value',
        `exactly one of ${oneOf.map((rule) => rule.required.join('+')).join(', ')} must be set`,
      );
    }
  }

  #visitText(schema: Schema, text: string): void {
    this.#checkRange('the length', text.length, schema.minLength, schema.maxLength);
    // Built-in types read an empty string as unset.
    if (text === '' || !schema.enum || schema.enum.includes(text)) return;
    const names = schema.enum.map(String);
    this.#report(
      'bad-value',
      `unsupported value "${text}"`,
      didYouMean(text, names) ?? `use one of ${names.join(', ')}`,
    );
  }

  #checkRange(what: string, value: number | bigint, least = -Infinity, most = Infinity): void {
    if (value < least) this.#report('bad-value', `${what} must be at least ${least}`);
    if (value > most) this.#report('bad-value', `${what} must be at most ${most}`);
  }

  #wrongType(schema: Schema, value: Json): void {
    const allowed = allowedTypes(schema);
    const type = typeOf(value);
    let fix: string | undefined;
    if (allowed.includes('string') && typeof value !== 'object') fix = 'put the value in quotes';
    else if (value !== null && schema.items && allowsType(schema.items, type)) fix = 'write it as a list item';
    this.#report('wrong-type', `expected ${allowed.map(describeType).join(' or ')}, found ${describeType(type)}`, fix);
  }

  #report(kind: SchemaFault['kind'], message: string, fix?: string): void {
    this.faults.push({ kind, path: [...this.#path], message, fix, unchecked: this.#unchecked > 0 });
  }
}

/** `oneOf` and `not` are checked only where they say which fields must be set. */
function isPresenceRule(rule: Schema | undefined): rule is { required: readonly string[] } {
  return rule?.required !== undefined && Object.keys(rule).length === 1;
}
