import { valueAt, type Json } from '../values/json.ts';
import { Rejection } from './rejection.ts';

export function checkAnnotations(signed: Json | undefined, wanted: Readonly<Record<string, string>> = {}): void {
  const missed = Object.keys(wanted).find((key) => valueAt(signed, [key]) !== wanted[key]);
  if (missed !== undefined) throw new Rejection(`annotations mismatch: expected ${wanted[missed]} for key ${missed}`);
}
