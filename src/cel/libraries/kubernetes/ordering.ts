import type { Functions } from '../../library.ts';
import { Handle, type Value } from '../../values/value.ts';

/** A value that `==` compares by its order, though `<` does not take it. */
export class Ordered<T> extends Handle<T> {
  readonly #order: (left: T, right: T) => number;

  constructor(typeName: string, value: T, order: (left: T, right: T) => number) {
    super(typeName, value);
    this.#order = order;
  }

  compareTo(other: Ordered<T>): number {
    return this.#order(this.value, other.value);
  }

  override equals(other: Value): boolean {
    return other instanceof Ordered && other.typeName === this.typeName && this.compareTo(other) === 0;
  }
}

export function orderingMethods(type: string): Functions {
  type Operand = Ordered<unknown>;
  return {
    [`<${type}>.compareTo(${type}): int`]: (left: Operand, right: Operand) => left.compareTo(right),
    [`<${type}>.isLessThan(${type}): bool`]: (left: Operand, right: Operand) => left.compareTo(right) < 0,
    [`<${type}>.isGreaterThan(${type}): bool`]: (left: Operand, right: Operand) => left.compareTo(right) > 0,
  };
}
