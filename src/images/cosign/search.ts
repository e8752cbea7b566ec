import type { Repository } from '../registry/repository.ts';
import type { Claim } from './signature.ts';

/** Which signatures to look for. */
export interface Search {
  /** Where the image is. */
  readonly home: Repository;
  /** Where its signatures are. */
  readonly store: Repository;
  readonly digest: string;
  /** The predicate type. A format may use it to pass over what is labelled otherwise. */
  readonly attestation: string | undefined;
  readonly tagPrefix: string | undefined;
}

/** Reads one signature. One that is malformed throws, and spoils no other. */
export type ClaimReader = () => Promise<Claim>;
