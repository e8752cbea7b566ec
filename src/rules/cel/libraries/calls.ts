// This folder holds the CEL libraries that need the request or look something up, such as `resource`, `http` and
// `globalContext`. The pure functions are in src/cel/libraries. This file has the helpers that the libraries share.
import { type Library, toJson, type Value } from '../../../cel/index.ts';
import { EvaluationError } from '../../../values/errors.ts';
import { isObject } from '../../../values/json.ts';

/** The items of a map argument are not checked before the call. */
export function toTextMap(value: Value, what: string): Record<string, string> {
  const map = toJson(value);
  if (isObject(map) && Object.values(map).every((item) => typeof item === 'string')) {
    return map as Record<string, string>;
  }
  throw new EvaluationError(`${what} must be a map of strings`);
}

type HostFunctions = NonNullable<Library['hostFunctions']>;

/** Declares each method of `receiver` under Kyverno's first name (`Get`) and its later one (`get`). */
export function inBothSpellings(receiver: string, methods: HostFunctions): HostFunctions {
  return Object.fromEntries(
    Object.entries(methods).flatMap(([signature, method]) => [
      [`<${receiver}>.${signature}`, method],
      [`<${receiver}>.${signature.charAt(0).toLowerCase()}${signature.slice(1)}`, method],
    ]),
  );
}
