import { equals } from './compare.ts';
import { entryOf } from './maps.ts';
import { Opaque, type PlainMap, type Value } from './value.ts';

/** A value of a named type with fields, such as `Object.spec{replicas: 1}`. */
export class Struct extends Opaque {
  readonly typeName: string;
  readonly fields: PlainMap;

  constructor(typeName: string, fields: PlainMap) {
    super();
    this.typeName = typeName;
    this.fields = fields;
  }

  override field(name: string): Value | undefined {
    return entryOf(this.fields, name);
  }

  override equals(other: Value): boolean {
    return other instanceof Struct && other.typeName === this.typeName && equals(this.fields, other.fields);
  }

  override toPlain(): Value {
    return this.fields;
  }
}
