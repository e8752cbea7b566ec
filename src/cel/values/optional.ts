import { equals } from './compare.ts';
import { Opaque, type Value } from './value.ts';

export class Optional extends Opaque {
  static readonly none = new Optional(undefined);

  /** The content is undefined for an empty optional. */
  readonly value: Value | undefined;

  private constructor(value: Value | undefined) {
    super();
    this.value = value;
  }

  static of(value: Value | undefined): Optional {
    return value === undefined ? Optional.none : new Optional(value);
  }

  get typeName(): string {
    return 'optional_type';
  }

  override equals(other: Value): boolean {
    if (!(other instanceof Optional)) return false;
    if (this.value === undefined || other.value === undefined) return this.value === other.value;
    return equals(this.value, other.value);
  }

  override toPlain(): Value {
    return this.value ?? null;
  }
}
