// This folder verifies Notary signatures. They are stored as referrers of the image, each in an envelope (envelopes.ts)
// whose certificate chain must lead to one that the policy trusts (envelope-check.ts).
import type { NotarySigner } from '../../runtime/image-ports.ts';
import type { JsonObject } from '../../values/json.ts';
import { readReferrers } from '../referrers.ts';
import type { ImageManifest, Repository } from '../registry/repository.ts';
import { acceptedOf, checkAnnotations, Rejection } from '../rejection.ts';
import { parseCertificates } from '../trust/certificates.ts';
import { checkEnvelope, type NotaryTrust } from './envelope-check.ts';
import { parseEnvelope } from './envelopes.ts';

const SIGNATURE_TYPE = 'application/vnd.cncf.notary.signature';

/** Throws unless the signer has signed the digest or, for an attestation, one of its referrers of that type. */
export async function verifyNotary(
  imageRepository: Repository,
  digest: string,
  signer: NotarySigner,
  attestation: string | undefined,
  shared: Pick<NotaryTrust, 'revocation' | 'validity'>,
): Promise<JsonObject[]> {
  const signatureRepository = imageRepository.sibling(signer.repository);
  const trust = {
    ...shared,
    authorities: parseCertificates(signer.certificates),
    timestampAuthorities: signer.tsaCertificates ? parseCertificates(signer.tsaCertificates) : undefined,
  };
  const checkSigned = async (subject: string): Promise<void> => {
    const accept = async ({ content }: ImageManifest): Promise<void> => {
      const [layer] = content.layers ?? [];
      if (!layer) throw new Rejection('the signature manifest has no layer');
      await checkEnvelope(parseEnvelope(layer.mediaType, await signatureRepository.blob(layer)), trust, (target) => {
        if (target.digest !== subject) throw new Rejection('it is for another artifact');
        checkAnnotations(target.annotations, signer.annotations);
      });
    };
    const signatures = await signatureRepository.referrers(subject, (type) => type === SIGNATURE_TYPE);
    await acceptedOf(signatures, accept, {
      headline: signatures.length > 0 ? 'no matching signatures' : 'no signatures found',
    });
  };
  if (attestation) return readReferrers(signatureRepository, digest, attestation, checkSigned);
  await checkSigned(digest);
  return [];
}
