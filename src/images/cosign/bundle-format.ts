import { createHash } from 'node:crypto';
import { bundleFromJSON, type Bundle } from '@sigstore/bundle';
import { HashAlgorithm } from '@sigstore/protobuf-specs';
import { isLargerThan } from '../../values/json/size.ts';
import { valueAt } from '../../values/json.ts';
import type { Descriptor } from '../registry/repository.ts';
import { Rejection } from '../rejection.ts';
import { enclosedCertificates } from '../trust/certificates.ts';
import { MAX_PROOF_BYTES, readObject } from '../untrusted-json.ts';
import { statementClaim, type SignedClaim, type ClaimReader, type SignatureSearch } from './signature.ts';

/** A value stands for 32 characters of text. */
const MAX_PROOF_VALUES = MAX_PROOF_BYTES / 32;

const HASHES = new Map([
  [HashAlgorithm.SHA2_256, 'sha256'],
  [HashAlgorithm.SHA2_384, 'sha384'],
  [HashAlgorithm.SHA2_512, 'sha512'],
]);

/** Finds the Sigstore bundles that are attached as referrers. */
export async function findBundles(search: SignatureSearch): Promise<ClaimReader[]> {
  const { signatureRepository, digest, attestation } = search;
  const manifests = await signatureRepository.referrers(digest, (type) =>
    type.startsWith('application/vnd.dev.sigstore.bundle'),
  );
  return manifests
    .filter(
      ({ content }) =>
        !attestation ||
        (valueAt(content, ['annotations', 'dev.sigstore.bundle.predicateType']) ?? attestation) === attestation,
    )
    .flatMap(({ content }) => content.layers?.slice(0, 1) ?? [])
    .map((layer) => () => readBundle(layer, search));
}

async function readBundle(
  layer: Descriptor,
  { imageRepository, signatureRepository, digest }: SignatureSearch,
): Promise<SignedClaim> {
  const bundle = await readObject(await signatureRepository.blob(layer), 'the bundle');
  if (isLargerThan([bundle.verificationMaterial, valueAt(bundle, ['dsseEnvelope', 'signatures'])], MAX_PROOF_VALUES)) {
    throw new Rejection(`the proof is past the limit of ${MAX_PROOF_BYTES} bytes`);
  }
  const { content, verificationMaterial: material } = bundleFromJSON(bundle);
  const proofs = {
    certificates: enclosedCertificates(certificatesOf(material.content).map(({ rawBytes }) => rawBytes)),
    logEntries: material.tlogEntries,
    timestamps:
      material.timestampVerificationData?.rfc3161Timestamps.map(({ signedTimestamp }) => signedTimestamp) ?? [],
  };
  if (content.$case === 'dsseEnvelope') {
    const { payloadType, payload, signatures } = content.dsseEnvelope;
    return statementClaim(payloadType, payload, { ...proofs, value: signatures[0]?.sig ?? Buffer.of() }, digest);
  }
  // A plain signature is over the image's manifest itself.
  const { bytes } = await imageRepository.manifest(digest);
  const { algorithm, digest: stated } = content.messageSignature.messageDigest;
  const hash = HASHES.get(algorithm);
  if (!hash || !createHash(hash).update(bytes).digest().equals(stated)) throw new Rejection('it is for another image');
  return {
    signature: { ...proofs, signed: bytes, payload: bytes, value: content.messageSignature.signature },
    digests: [digest],
  };
}

function certificatesOf(key: Bundle['verificationMaterial']['content']): { rawBytes: Buffer }[] {
  if (key.$case === 'x509CertificateChain') return key.x509CertificateChain.certificates;
  return key.$case === 'certificate' ? [key.certificate] : [];
}
