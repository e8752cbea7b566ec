import type { Activation } from './activation.ts';
import type { Value } from './values/value.ts';

/**
 * Overloads by signature. `math.ceil(double): double` is a function and `<string>.charAt(int): string` a method, whose
 * receiver is its first argument. A single capital letter is a type parameter, and a last type followed by `...` repeats.
 * An implementation is called only with arguments of its signature's types; the items of a list or map are not checked.
 * A `double` comes and goes as a plain number, and a `pattern` is a string that arrives as a compiled expression.
 * It reports a fault by throwing an EvaluationError.
 */
export type Functions = Readonly<Record<string, (...args: never[]) => Value>>;

/** Like `Functions`, with the activation before the arguments. These are never evaluated at compile time. */
export type HostFunctions = Readonly<Record<string, (activation: Activation<never>, ...args: never[]) => Value>>;

export interface ObjectDeclaration {
  /** The type of each field. Without this, any field may be named and is `dyn`. */
  readonly fields?: Readonly<Record<string, string>>;
  /** Whether a literal may build one. With `nested`, so may `Name.a.b{}`, for any path. */
  readonly literal?: boolean | 'nested';
}

/** Types are written as in CEL: `dyn`, `list(string)`, `map(string, dyn)`, `optional_type(int)`, `kubernetes.URL`. */
export interface Library {
  /** Read when an environment is made. A table that takes work to build is a getter, so that other runs skip that. */
  readonly functions?: Functions;
  readonly hostFunctions?: HostFunctions;
  /** Variables whose values come from the activation. */
  readonly variables?: Readonly<Record<string, string>>;
  /** Variables whose values are fixed, such as the receiver in `resource.Get(...)`. */
  readonly constants?: Readonly<Record<string, Value>>;
  /** Named types with fields. At run time such a value is a plain object, or an Opaque that has `field`. */
  readonly objects?: Readonly<Record<string, ObjectDeclaration>>;
  /** Functions for which a literal argument that cannot work, such as a bad pattern, is a compile error. */
  readonly checkedLiterals?: readonly string[];
  /** Namespaces of functions that other engines have and this one lacks, each with what to do about it. */
  readonly unsupported?: Readonly<Record<string, string>>;
}
