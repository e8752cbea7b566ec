import type { Handle, Value } from '../../../cel/index.ts';
import type { ImageAttestation } from '../../../policy/types.ts';
import type { RegistryCredentials } from '../../../runtime/image-ports.ts';
import type { Scope } from '../../../runtime/rule.ts';
import type { CompileSettings } from '../../../runtime/source-location.ts';
import type { Json } from '../../../values/json.ts';
import { ExpressionInputs } from '../run.ts';
import type { CompiledAttestor } from './signers.ts';

/** A policy declares these for its expressions to use. */
export interface ImageDeclarations {
  readonly settings: CompileSettings;
  readonly credentials: RegistryCredentials | undefined;
  readonly attestors: Readonly<Record<string, Handle<CompiledAttestor>>>;
  readonly attestations: ReadonlyMap<string, ImageAttestation>;
  selects(image: string, scope: Scope): boolean;
}

export class ImageInputs extends ExpressionInputs {
  readonly declared: ImageDeclarations;
  /** This is filled in once the images have been extracted. */
  images: Record<string, string[]> = {};
  /** Whether an expression may have taken one of them from a Secret, so that no message may name it. */
  mayBeSecretData = false;
  /** The verified payloads, by attestation and image. */
  readonly payloads = new Map<string, Json>();
  /** An expression sees only a count of signers, so the causes of failed logins are kept for the policy's message. */
  readonly accessProblems = new Set<string>();

  constructor(scope: Scope, declared: ImageDeclarations) {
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
