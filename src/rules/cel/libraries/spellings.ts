import type { Library } from '../../../cel/index.ts';

type HostFunctions = NonNullable<Library['hostFunctions']>;

/** Methods of `receiver`, each under Kyverno's first name (`Get`) and its later one (`get`). */
export function inBothSpellings(receiver: string, methods: HostFunctions): HostFunctions {
  return Object.fromEntries(
    Object.entries(methods).flatMap(([signature, method]) => [
      [`<${receiver}>.${signature}`, method],
      [`<${receiver}>.${signature.charAt(0).toLowerCase()}${signature.slice(1)}`, method],
    ]),
  );
}
