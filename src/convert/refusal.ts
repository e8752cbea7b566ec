import type { Document } from '../policy/document.ts';
import type { JsonPath } from '../values/json.ts';

/** A construct that has no faithful translation. */
export class Refusal extends Error {
  path: JsonPath | undefined;
  /** This is set where the construct is in an exception rather than in the policy. */
  document: Document | undefined;
}

export function refuse(message: string, path?: JsonPath): never {
  throw Object.assign(new Refusal(message), { path });
}

/** Gives a refusal within `work` this place, unless it has a nearer one. */
export function at<T>(path: JsonPath, work: () => T, document?: Document): T {
  try {
    return work();
  } catch (error) {
    if (error instanceof Refusal) {
      error.path ??= path;
      error.document ??= document;
    }
    throw error;
  }
}

/** Gives undefined where `work` is refused. */
export function attempt<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch (error) {
    if (error instanceof Refusal) return undefined;
    throw error;
  }
}
