import { takeTurn } from '../pacing/pause.ts';
import type { CosignSigner, Signer } from '../runtime/image-ports.ts';
import type { JsonObject } from '../values/json.ts';
import type { Validity } from './cache.ts';
import { SignatureCheck, type Sigstore } from './cosign/signature-check.ts';
import { verifyCosign } from './cosign/verify.ts';
import { verifyNotary } from './notary/verify.ts';
import { readReferrers } from './referrers.ts';
import type { Repository } from './registry/repository.ts';
import type { Http } from './registry/traffic.ts';
import { Rejection } from './rejection.ts';
import type { ImageSettings } from './settings.ts';
import { readAnnotatedManifests, readImageManifests } from './signed-manifests.ts';
import { Revocation } from './trust/revocation.ts';
import { TrustRoots } from './trust/roots.ts';

/**
 * A namespaced policy chooses its own Rekor, TUF mirror and certificates, and so the URLs that they lead to. It gets
 * a verifier whose every request is marked as namespaced, with caches of its own.
 */
export function createVerifiers(settings: ImageSettings, http: Http): Record<'clusterWide' | 'namespaced', Verifier> {
  const roots = new TrustRoots(settings, http);
  const marked: Http = { send: (request) => http.send({ ...request, namespaced: true }) };
  return {
    clusterWide: new Verifier(http, roots),
    namespaced: new Verifier(marked, new TrustRoots(settings, marked, roots)),
  };
}

/** Holds all that needs cryptography, so that a host which only reads image metadata never loads it. */
export class Verifier {
  readonly #sigstore: Sigstore;
  readonly #revocation: Revocation;

  constructor(traffic: Http, roots: TrustRoots) {
    this.#sigstore = { traffic, roots };
    this.#revocation = new Revocation(traffic);
  }

  async verify(
    repository: Repository,
    signer: Signer,
    attestation: string | undefined,
    validity: Validity,
  ): Promise<JsonObject[]> {
    // To read a key takes a while, and one request may ask about a thousand images at once.
    await takeTurn();
    const { digest } = repository.location;
    if (signer.scheme === 'cosign')
      return verifyCosign(repository, digest, signer, attestation, { ...this.#sigstore, validity });
    if (signer.scheme === 'notary')
      return verifyNotary(repository, digest, signer, attestation, { revocation: this.#revocation, validity });
    if (!attestation) throw new Rejection('there is no signer');
    return readReferrers(repository, digest, attestation);
  }

  async annotatedManifests(annotations: Record<string, string>, signer: CosignSigner): Promise<string[]> {
    return readAnnotatedManifests(annotations, new SignatureCheck(signer, this.#sigstore));
  }

  async imageManifests(
    repository: Repository,
    digest: string,
    signer: CosignSigner,
    validity: Validity,
  ): Promise<string[]> {
    await verifyCosign(repository, digest, signer, undefined, { ...this.#sigstore, validity });
    return readImageManifests(repository, digest);
  }
}
