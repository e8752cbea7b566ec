import type { JsonPath } from '../../values/json.ts';
import type { Cases, Place, Probe } from './types.ts';
import { branch, failure, isConstant, only } from './value.ts';

export const NOWHERE: Place = { path: [] };

export function within({ document, path }: Place, ...steps: JsonPath): Place {
  return { document, path: [...path, ...steps] };
}

/** Gives the same place, with the construct that an undecided answer will blame. */
export function naming(place: Place, construct: string): Place {
  return { ...place, construct };
}

/** A translation throws this for a construct that it cannot express, even as an unknown function. */
export class Unsupported extends Error {
  readonly place: Place;

  constructor(place: Place, construct: string) {
    super(construct);
    this.place = naming(place, construct);
  }
}

/** Ends the translation with the error `probe` where this is the probed condition and goes the wanted way. */
export function probed(held: Cases, { path }: Place, probe: Probe | undefined): Cases {
  if (probe?.path.join() !== path.join()) return held;
  return branch(held, (shape) => (isConstant(shape, probe.held) ? failure('probe') : only(shape)));
}
