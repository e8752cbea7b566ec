// This folder holds the values that a conversion works with. Each is a CEL expression together with what is known of it
// in advance, such as its type, so that the CEL that is written needs no checks for cases that cannot occur.
import { fieldSchema, type Schema } from '../../kube/openapi.ts';
import { isObject, own, type Json } from '../../values/json.ts';
import { and, binary, choose, FALSE, isFalse, isTrue, or, TRUE } from '../cel/logic.ts';
import { call, type Cel, constantOf, fieldName, literal, type Local, method, select } from '../cel/tree.ts';
import { samplesAround, type InputShape } from './shape.ts';

/** A walk over the items of a list that meet a condition. */
export interface Iteration {
  readonly local: Local;
  readonly over: Cel;
  readonly where: Cel;
}

/** Nested loops and what the innermost yields. It becomes nested macros, so most lists are never built. */
export interface Sequence {
  readonly loops: readonly Iteration[];
  readonly item: TranslatedValue;
}

/** A value of the classic language, as CEL, with what is known of it before any request. */
export interface TranslatedValue {
  /** This expression reads the value. It may give an error unless `present` holds. */
  readonly get: Cel;
  readonly present: Cel;
  /** This reads the value as a CEL optional. Only a chain of fields has one. */
  readonly optional?: Cel | undefined;
  /** Whether absence is null, which a variable may be, rather than a missing key, which is an error. */
  readonly nullable?: boolean | undefined;
  /**
   * For a field of an object that may itself be null, this holds if the object is null. Otherwise absence is a missing
   * key.
   */
  readonly isBelowNull?: Cel | undefined;
  readonly schema?: Schema | undefined;
  readonly shapes?: readonly InputShape[] | undefined;
  /** A variable for the value, or for one of its items, is named after this. */
  readonly hint?: string | undefined;
  /** Whether it is text in which people write wildcards, such as the verbs of a Role. */
  readonly holdsWildcards?: boolean | undefined;
  /** Whether `holdsWildcards` is set only because a match denies. The self-check then tries no wildcards in it. */
  readonly isWidened?: boolean | undefined;
  /** Whether the API server lets no `*` or `?` into it, as with a label or the name of a container. */
  readonly isRestricted?: boolean | undefined;
  /** Whether the resource that holds it may have any text for a name, as a Role may. */
  readonly hasFreeName?: boolean | undefined;
  /** Unless this holds for a context entry, the classic rule gives an error when it reads the entry. */
  readonly defined?: Cel | undefined;
  readonly sequence?: Sequence | undefined;
  /** The items of a list that is written out. */
  readonly parts?: readonly TranslatedValue[] | undefined;
  /** The two sides of `||`. */
  readonly either?: readonly [TranslatedValue, TranslatedValue] | undefined;
  /** If the value is a length, these are the items that it counts. */
  readonly counts?: Sequence | undefined;
  /** If the value spells the time between two timestamps, these are the two. */
  readonly span?: { readonly from: Cel; readonly to: Cel } | undefined;
  /** If the value is a sorted list, this is the unsorted one, which serves wherever order does not matter. */
  readonly unordered?: TranslatedValue | undefined;
  /** For `elementIndex`, these are the list that the loop walks, the current index and the current item. */
  readonly visited?: { readonly list: Cel; readonly index: Local; readonly element: TranslatedValue } | undefined;
  /** These are all the values that it can have. */
  readonly choices?: readonly Json[] | undefined;
  /** Fields that are worked out rather than selected. */
  readonly fields?: ((key: string) => TranslatedValue | undefined) | undefined;
  /** The value of a key that is known only when the policy runs, and all values, where those are worked out. */
  readonly entry?: ((key: TranslatedValue) => TranslatedValue) | undefined;
  readonly values?: (() => TranslatedValue) | undefined;
  /** A rule sees a template's metadata completed from its workload. This is what the template really holds. */
  readonly stored?: TranslatedValue | undefined;
  /** Whether only its fields can be read, and `get` is not the value itself. */
  readonly isVirtual?: boolean | undefined;
}

/** `scalar` is a number or a text, and `unknown` may be anything. */
export type InferredType = 'string' | 'number' | 'boolean' | 'array' | 'object' | 'quantity' | 'scalar' | 'unknown';

export const STRING: Schema = { type: 'string' };
export const INTEGER: Schema = { type: 'integer' };
export const BOOLEAN: Schema = { type: 'boolean' };
export const NULL: TranslatedValue = { get: literal(null), present: FALSE, nullable: true };

const ZEROS: Partial<Record<InferredType, Json>> = {
  string: '',
  number: 0,
  boolean: false,
  array: [],
  object: {},
  scalar: '',
};

export function typeOf({ schema }: Pick<TranslatedValue, 'schema'>): InferredType {
  if (schema?.title === 'Quantity') return 'quantity';
  if (schema?.['x-kubernetes-int-or-string'] || schema?.title === 'IntOrString') return 'scalar';
  return schema?.type === 'integer' ? 'number' : (schema?.type ?? 'unknown');
}

export const zeroOf = (value: TranslatedValue): Json | undefined => ZEROS[typeOf(value)];
export const computed = (get: Cel, schema?: Schema): TranslatedValue => ({ get, present: TRUE, schema });
export const knownValue = (value: TranslatedValue): Json | undefined =>
  isTrue(value.present) || isFalse(value.present) ? constantOf(value.get) : undefined;

export function constant(value: Json): TranslatedValue {
  return value === null ? NULL : computed(literal(value), schemaOfConstant(value));
}

function schemaOfConstant(value: Json): Schema | undefined {
  if (Array.isArray(value)) {
    const isUniform = value.every((item) => typeof item === typeof value[0]);
    return { type: 'array', items: isUniform ? schemaOfConstant(value[0] ?? null) : undefined };
  }
  if (typeof value === 'object') return value ? { type: 'object' } : undefined;
  if (typeof value === 'string' || typeof value === 'boolean') return { type: typeof value as 'string' | 'boolean' };
  return Number.isInteger(Number(value)) ? INTEGER : { type: 'number' };
}

/** Marks the value as present, for a place where a test has shown that it is. */
export function asPresent(value: TranslatedValue): TranslatedValue {
  return isTrue(value.present) ? value : { ...value, present: TRUE, optional: undefined, nullable: false };
}

export function orElse(value: TranslatedValue, fallback: Json): TranslatedValue {
  if (isFalse(value.present)) return constant(fallback);
  // The loops of a sequence run over nothing where it is absent.
  if (isTrue(value.present) || (value.sequence && Array.isArray(fallback) && fallback.length === 0))
    return asPresent(value);
  const otherwise = value.schema?.type === 'number' && fallback === 0 ? call('double', literal(0)) : literal(fallback);
  const get = value.optional
    ? method(value.optional, 'orValue', otherwise)
    : choose(value.present, value.get, otherwise);
  return {
    ...asPresent(value),
    get,
    sequence: undefined,
    counts: undefined,
    parts: undefined,
    choices: undefined,
    either: undefined,
  };
}

export function field(parent: TranslatedValue, key: string): TranslatedValue {
  const known = knownValue(parent);
  if (known !== undefined && !isObject(known)) return { ...NULL, nullable: known !== null || parent.nullable };
  if (known !== undefined)
    return own(known, key) === undefined ? { ...NULL, nullable: false } : constant(own(known, key) ?? null);
  const special = parent.fields?.(key);
  if (special) return within(parent, special);
  if (!['object', 'unknown'].includes(typeOf(parent))) return NULL;
  const { schema } = parent;
  const selected = selection(parent, literal(key), schema?.required?.includes(key) ?? false);
  // The API server spells a Role with no rules as `rules: null`.
  const mayBeNull = key === 'rules' && fieldSchema(schema, key)?.items?.title === 'PolicyRule';
  return {
    ...selected,
    ...(mayBeNull && {
      present: and(selected.present, binary(selected.get, '!=', literal(null))),
      optional: undefined,
      nullable: true,
      isBelowNull: or(selected.present, selected.isBelowNull ?? FALSE),
    }),
    schema: fieldSchema(schema, key) ?? (/^(?:labels|annotations)$/i.test(parent.hint ?? '') ? STRING : undefined),
    shapes: parent.shapes?.map((shape) => shape.field(key)),
    hint: key,
    holdsWildcards: parent.holdsWildcards || schema?.title === 'PolicyRule' || /^hosts?$/.test(key),
    hasFreeName: key === 'metadata' && parent.hasFreeName,
    isRestricted: isRestrictedField(parent, key),
  };
}

const RESTRICTED_KEYS =
  /^(?:name|namespace|kind|apiVersion|uid|type|protocol|effect|operator|phase|labels|matchLabels|\w+(?:Name|Policy))$/;
const FREELY_NAMED = ['RoleRef', 'Subject', 'EnvVar', 'CrossVersionObjectReference'];

function isRestrictedField({ schema, isRestricted, hasFreeName }: TranslatedValue, key: string): boolean {
  if (isRestricted || fieldSchema(schema, key)?.enum) return true;
  if (key === 'name' && (hasFreeName || FREELY_NAMED.includes(schema?.title ?? ''))) return false;
  // Only the built-in types, which have titles, are known to be validated.
  return (Boolean(schema?.title) || ['kind', 'apiVersion', 'namespace'].includes(key)) && RESTRICTED_KEYS.test(key);
}

/** Selects an entry whose key may be known only when the policy runs. */
export function entry(parent: TranslatedValue, key: TranslatedValue): TranslatedValue {
  const known = knownValue(key);
  if (typeof known === 'string') return field(parent, known);
  if (parent.entry) return within(parent, parent.entry(key));
  const values = parent.schema?.additionalProperties;
  addSamples(key, ['sample']);
  return {
    ...selection(parent, key.get, false),
    schema: typeof values === 'object' ? values : undefined,
    shapes: parent.shapes?.map((shape) => shape.field('sample')),
    holdsWildcards: parent.holdsWildcards,
    isRestricted: parent.isRestricted,
  };
}

function selection(parent: TranslatedValue, key: Cel, isRequired: boolean): TranslatedValue {
  const get = select(parent.get, key);
  const { nullable, isBelowNull } = parent;
  if (parent.optional) {
    const optional = select(parent.optional, key, true);
    return { get, optional, present: method(optional, 'hasValue'), nullable, isBelowNull };
  }
  if (isRequired) return { get, present: parent.present, nullable, isBelowNull };
  const has = fieldName(key) ? call('has', get) : binary(key, 'in', parent.get);
  const optional = isTrue(parent.present) ? select(parent.get, key, true) : undefined;
  return { get, optional, present: and(parent.present, has), nullable, isBelowNull };
}

/** Makes `inner`, which was computed from `outer`, absent wherever `outer` is. */
export function within(outer: TranslatedValue, inner: TranslatedValue): TranslatedValue {
  if (isTrue(outer.present)) return inner;
  const nullable = outer.nullable || inner.nullable;
  const isBelowNull = inner.nullable && !inner.isBelowNull ? undefined : outer.isBelowNull;
  const present = and(outer.present, inner.present);
  return { ...inner, present, optional: undefined, either: undefined, nullable, isBelowNull };
}

export function asText(value: TranslatedValue): Cel {
  const known = knownValue(value);
  if (known !== undefined && typeof known !== 'object') return literal(String(known));
  return typeOf(value) === 'string' ? value.get : call('string', value.get);
}

/** Records that the rule compares this value with these operands, so that the self-check tries values around them. */
export function addSamples(value: TranslatedValue, operands: readonly Json[]): void {
  for (const shape of value.shapes ?? []) shape.add(operands.flatMap(samplesAround));
}
