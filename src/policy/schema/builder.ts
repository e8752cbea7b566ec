// Each kind's schema is written once, with the functions in this file. The TypeScript types, the load-time check, the
// CRDs and the editor's JSON Schema all come from it. For example: `object('A user.', { name: text('Their name.') })`.
import type { Schema } from '../../kube/openapi.ts';
import type { Json } from '../../values/json.ts';

declare const described: unique symbol;

/** An OpenAPI schema that also carries the TypeScript type of the values that it accepts. */
export interface Typed<T> extends Schema {
  readonly [described]?: T;
}

export type Infer<S> = S extends Typed<infer T> ? T : never;

type Fields = Readonly<Record<string, Schema>>;

type Flat<T> = { [K in keyof T]: T[K] } & {};

export type InferFields<F extends Fields, Required extends keyof F = never> = Flat<
  { [K in Required]: Infer<F[K]> } & { [K in Exclude<keyof F, Required>]?: Infer<F[K]> }
>;

export function text(description: string, more?: Schema): Typed<string> {
  return { type: 'string', description, ...more };
}

export function texts(description: string): Typed<string[]> {
  return list<string>(description, { type: 'string' });
}

export function textMap(description: string): Typed<Record<string, string>> {
  return map<string>(description, { type: 'string' });
}

export function time(description: string): Typed<string> {
  return text(description, { format: 'date-time' });
}

export function flag(description: string, byDefault?: boolean): Typed<boolean> {
  return { type: 'boolean', description, ...(byDefault !== undefined && { default: byDefault }) };
}

export function integer(description: string, more?: Schema): Typed<number> {
  return { type: 'integer', description, ...more };
}

export function choice<const T extends string>(
  description: string,
  values: readonly T[],
  byDefault?: NoInfer<T>,
): Typed<T> {
  return { type: 'string', description, enum: values, ...(byDefault !== undefined && { default: byDefault }) };
}

export function anything<T = Json>(description: string): Typed<T> {
  return { description, 'x-kubernetes-preserve-unknown-fields': true };
}

/** A field that recurs or has several forms. A CRD cannot describe one, so the API server takes it as it is. */
export function either<T>(description: string, shapes: () => readonly Typed<T>[]): Typed<T> {
  return { ...anything<T>(description), shapes };
}

export function list<T>(description: string, items: Typed<T>, more?: Schema): Typed<T[]> {
  return { type: 'array', description, items, ...more };
}

export function map<T>(description: string, values: Typed<T>): Typed<Record<string, T>> {
  return { type: 'object', description, additionalProperties: values };
}

interface Presence<Key, Required> {
  readonly required?: readonly Required[];
  readonly exactlyOne?: readonly Key[];
  readonly notBoth?: readonly [Key, Key];
}

export function object<F extends Fields, Required extends keyof F & string = never>(
  description: string,
  properties: F,
  { required, exactlyOne, notBoth }: Presence<keyof F & string, Required> = {},
): Typed<InferFields<F, NoInfer<Required>>> {
  return {
    type: 'object',
    description,
    properties,
    ...(required && { required }),
    ...(exactlyOne && { oneOf: exactlyOne.map((key) => ({ required: [key] })) }),
    ...(notBoth && { not: { required: notBoth } }),
  };
}

/** The same schema, described for the place where it is used. */
export function about<T>(description: string, schema: Typed<T>): Typed<T> {
  return { ...schema, description };
}
