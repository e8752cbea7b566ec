import { valueAt, type Json } from '../../../values/json.ts';

/** Names the first annotation that an attestor demands and does not find. */
export function annotationMismatch(
  found: Json | undefined,
  wanted: Readonly<Record<string, string>> = {},
): string | undefined {
  const missed = Object.keys(wanted).find((key) => valueAt(found, [key]) !== wanted[key]);
  return missed === undefined ? undefined : `annotations mismatch: expected ${wanted[missed]} for key ${missed}`;
}
