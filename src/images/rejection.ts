import { takeTurn } from '../pacing/pause.ts';
import { annotationMismatch } from '../runtime/image-ports.ts';
import { messageOf } from '../values/errors.ts';
import type { Json } from '../values/json.ts';

const MAX_REASONS = 5;
const MAX_REASON_LENGTH = 500;

/** The evidence is missing or wrong. Unlike an outage, this is never excused by `failurePolicy: Ignore`. */
export class Rejection extends Error {}

/** A registry or a KMS would not let Thyra read the evidence. */
export class AccessDenied extends Rejection {}

/** A registry, log or mirror could not be asked, so nothing is known. */
export class Outage extends Error {}

/** Whatever is not an outage counts against the image, so that evidence which breaks a parser cannot fail open. */
export function reasonOf(error: unknown): string {
  if (error instanceof Outage) throw error;
  return messageOf(error).slice(0, MAX_REASON_LENGTH);
}

/** Gives what `check` accepts. Throws if that is nothing, or if `all` are wanted and an outage may have hidden one. */
export async function acceptedOf<T, R>(
  candidates: readonly T[],
  check: (candidate: T) => Promise<R>,
  { headline, all = false }: { headline: string; all?: boolean },
): Promise<R[]> {
  const settled = await Promise.allSettled(candidates.map((candidate) => takeTurn().then(() => check(candidate))));
  const accepted = settled.flatMap((result) => (result.status === 'fulfilled' ? [result.value] : []));
  if (accepted.length > 0 && !all) return accepted;
  const reasons = new Set(settled.flatMap((result) => (result.status === 'rejected' ? reasonOf(result.reason) : [])));
  if (accepted.length > 0) return accepted;
  throw new Rejection([headline, [...reasons].slice(0, MAX_REASONS).join('; ')].filter(Boolean).join(': '));
}

export function checkAnnotations(signed: Json | undefined, wanted: Readonly<Record<string, string>> | undefined): void {
  const mismatch = annotationMismatch(signed, wanted);
  if (mismatch) throw new Rejection(mismatch);
}
