import type { Library } from '../../library.ts';
import type { Value } from '../../values/value.ts';

/** Kyverno lets `orValue` follow a value that is known to be no optional, and take a fallback of another type. */
export const lenientOrValueLibrary: Library = { functions: { '<dyn>.orValue(dyn): dyn': (value: Value) => value } };
