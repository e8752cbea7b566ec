import { annotationMismatch } from '../rules/classic/verify-images/annotation-mismatch.ts';
import type { Json } from '../values/json.ts';
import { Rejection } from './rejection.ts';

export function checkAnnotations(signed: Json | undefined, wanted: Readonly<Record<string, string>> | undefined): void {
  const mismatch = annotationMismatch(signed, wanted);
  if (mismatch) throw new Rejection(mismatch);
}
