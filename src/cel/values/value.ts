// This folder holds the values that CEL computes with. A resource is used as it was parsed, with no conversion. Only
// what JSON cannot hold, such as bytes, durations and optionals, has a class of its own.
import { fail } from '../errors.ts';

/**
 * A CEL value. Every JSON value is one as it stands: a safe integer or a bigint is an int, any other number a double,
 * an array a list and a plain object a map. All else is an Opaque.
 */
export type Value = null | boolean | number | bigint | string | readonly Value[] | PlainMap | Opaque;

/** A bigint only where a number would lose digits, so that `===` compares two ints. */
export type Int = number | bigint;

export interface PlainMap {
  readonly [key: string]: Value;
}

/** A value that JSON cannot hold. */
export abstract class Opaque {
  /** The name of its type, as signatures spell it. */
  abstract get typeName(): string;

  equals(other: Value): boolean {
    if (this === other) return true;
    return this.compare !== undefined && typeNameOf(other) === this.typeName && this.compare(other as this) === 0;
  }

  /** Only values that have an order have this method. It gives -1, 0 or 1. */
  compare?(other: this): number;

  /** Gives the form that this value takes in a resource or a message. That may in turn hold Opaques. */
  toPlain(): Value {
    return fail(`type conversion error from '${this.typeName}' to JSON`);
  }

  /** Only values that have fields have this method. It gives undefined for a field that is not set. */
  field?(name: string): Value | undefined;
}

/** An Opaque that only carries something from one function of a library to the next. */
export class Handle<T = undefined> extends Opaque {
  readonly typeName: string;
  readonly value: T;

  constructor(typeName: string, value: T) {
    super();
    this.typeName = typeName;
    this.value = value;
  }
}

export function isList(value: unknown): value is readonly Value[] {
  return Array.isArray(value);
}

export function isPlainMap(value: unknown): value is PlainMap {
  return typeof value === 'object' && value !== null && !Array.isArray(value) && !(value instanceof Opaque);
}

export function isInt(value: unknown): value is Int {
  return Number.isSafeInteger(value) || typeof value === 'bigint';
}

export function typeNameOf(value: Value): string {
  switch (typeof value) {
    case 'string':
      return 'string';
    case 'boolean':
      return 'bool';
    case 'bigint':
      return 'int';
    case 'number':
      return Number.isSafeInteger(value) ? 'int' : 'double';
    default:
      if (value === null) return 'null_type';
      if (value instanceof Opaque) return value.typeName;
      return isList(value) ? 'list' : 'map';
  }
}

/** A type used as a value: `int`, or the result of `type(x)`. */
export class TypeValue extends Opaque {
  readonly name: string;

  constructor(name: string) {
    super();
    this.name = name;
  }

  get typeName(): string {
    return 'type';
  }

  override equals(other: Value): boolean {
    return other instanceof TypeValue && other.name === this.name;
  }
}
