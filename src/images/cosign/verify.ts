import type { CosignSigner } from '../../runtime/image-ports.ts';
import type { JsonObject } from '../../values/json.ts';
import { checkAnnotations } from '../annotations.ts';
import type { Repository } from '../registry/repository.ts';
import { acceptedOf, Rejection } from '../rejection.ts';
import { findBundles } from './bundle-format.ts';
import { findByReferrer, findByTag } from './classic-format.ts';
import type { ClaimReader } from './search.ts';
import { SignatureCheck, type Sigstore } from './signature-check.ts';

const MAX_SIGNATURES = 100;

const FORMATS = { tags: findByTag, referrers: findByReferrer, bundles: findBundles };

/** Throws unless the signer has signed the digest. For an attestation, gives all of its statements of that type. */
export async function verifyCosign(
  home: Repository,
  digest: string,
  signer: CosignSigner,
  attestation: string | undefined,
  sigstore: Sigstore,
): Promise<JsonObject[]> {
  const check = new SignatureCheck(signer, sigstore);
  const search = { home, store: home.sibling(signer.repository), digest, attestation, tagPrefix: signer.tagPrefix };
  const readers = (await Promise.all(signer.formats.map((format) => FORMATS[format](search)))).flat();
  if (readers.length === 0) {
    throw new Rejection(
      attestation ? `no attestations found for predicate type ${attestation}` : 'no signatures found',
    );
  }
  if (readers.length > MAX_SIGNATURES)
    throw new Rejection(`the image is past the limit of ${MAX_SIGNATURES} signatures`);

  const accept = async (read: ClaimReader): Promise<JsonObject[]> => {
    const { signature, digests, annotations, statement } = await read();
    if (!digests.includes(digest)) throw new Rejection('it is for another image');
    if (attestation && statement?.predicateType !== attestation) throw new Rejection('it is of another predicate type');
    checkAnnotations(annotations, signer.annotations);
    await check.verify(signature);
    return attestation && statement ? [statement] : [];
  };
  const headline = `no matching ${attestation ? 'attestations' : 'signatures'}`;
  return (await acceptedOf(readers, accept, { headline, all: attestation !== undefined })).flat();
}
