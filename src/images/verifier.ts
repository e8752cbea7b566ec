import type { CosignSigner, VerifyQuery } from '../runtime/image-ports.ts';
import type { Json, JsonObject } from '../values/json.ts';
import { SignatureCheck, type Sigstore } from './cosign/signature-check.ts';
import { verifyCosign } from './cosign/verify.ts';
import { verifyNotary } from './notary/verify.ts';
import { readReferrers } from './referrers.ts';
import type { Repository } from './registry/repository.ts';
import type { Traffic } from './registry/traffic.ts';
import { Rejection } from './rejection.ts';
import type { ImageSettings } from './settings.ts';
import { readAnnotatedManifests, readImageManifests } from './signed-manifests.ts';
import { TrustRoots } from './trust/roots.ts';

/** All that needs cryptography, so that a host which only reads image metadata never loads it. */
export class Verifier {
  readonly #sigstore: Sigstore;

  constructor(settings: ImageSettings, traffic: Traffic) {
    this.#sigstore = { traffic, roots: new TrustRoots(settings, traffic) };
  }

  async verify(home: Repository, { signer, attestation }: VerifyQuery): Promise<JsonObject[]> {
    const { digest } = home.location;
    if (signer.scheme === 'cosign') return verifyCosign(home, digest, signer, attestation, this.#sigstore);
    if (signer.scheme === 'notary') return verifyNotary(home, digest, signer, attestation);
    if (!attestation) throw new Rejection('there is no signer');
    return readReferrers(home, digest, attestation);
  }

  async annotatedManifests(annotations: Record<string, string>, signer: CosignSigner): Promise<Json[]> {
    return readAnnotatedManifests(annotations, new SignatureCheck(signer, this.#sigstore));
  }

  async imageManifests(home: Repository, digest: string, signer: CosignSigner): Promise<Json[]> {
    await verifyCosign(home, digest, signer, undefined, this.#sigstore);
    return readImageManifests(home, digest);
  }
}
