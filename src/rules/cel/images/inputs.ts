import type { Handle, Value } from '../../../cel/index.ts';
import type { ImageAttestation } from '../../../policy/types.ts';
import type { RegistryCredentials } from '../../../runtime/image-ports.ts';
import type { Scope } from '../../../runtime/rule.ts';
import type { Settings } from '../../../runtime/site.ts';
import type { Json } from '../../../values/json.ts';
import { Inputs } from '../run.ts';
import type { Attestor } from './signers.ts';

/** A policy declares these for its expressions to use. */
export interface Declarations {
  readonly settings: Settings;
  readonly credentials: RegistryCredentials | undefined;
  readonly attestors: Readonly<Record<string, Handle<Attestor>>>;
  readonly attestations: ReadonlyMap<string, ImageAttestation>;
  selects(image: string, scope: Scope): boolean;
}

export class ImageInputs extends Inputs {
  readonly declared: Declarations;
  /** This is filled in once the images have been extracted. */
  images: Record<string, string[]> = {};
  /** The key is the attestation and the image. The value is undefined for one that failed verification. */
  readonly payloads = new Map<string, Json | undefined>();
  /** An expression sees only a count of signers, so the causes of failed logins are kept for the policy's message. */
  readonly accessProblems = new Set<string>();

  constructor(scope: Scope, declared: Declarations) {
    super(scope);
    this.declared = declared;
  }

  get attestors(): Value {
    return this.declared.attestors;
  }

  get attestations(): Value {
    return Object.fromEntries([...this.declared.attestations.keys()].map((name) => [name, name]));
  }
}
