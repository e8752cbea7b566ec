import { X509Certificate } from 'node:crypto';
import { bundleFromJSON, type Bundle } from '@sigstore/bundle';
import { valueAt } from '../../values/json.ts';
import type { Descriptor } from '../registry/repository.ts';
import { parseObject } from '../untrusted-json.ts';
import type { ClaimReader, Search } from './search.ts';
import { statementClaim, type Claim } from './signature.ts';

/** Sigstore bundles, attached as referrers. */
export async function findBundles(search: Search): Promise<ClaimReader[]> {
  const { store, digest, attestation } = search;
  const manifests = await store.referrers(digest, (type) => type.startsWith('application/vnd.dev.sigstore.bundle'));
  return manifests
    .filter(
      ({ content }) =>
        !attestation ||
        (valueAt(content, ['annotations', 'dev.sigstore.bundle.predicateType']) ?? attestation) === attestation,
    )
    .flatMap(({ content }) => content.layers?.slice(0, 1) ?? [])
    .map((layer) => () => readBundle(layer, search));
}

async function readBundle(layer: Descriptor, { home, store, digest }: Search): Promise<Claim> {
  const { content, verificationMaterial: material } = bundleFromJSON(
    parseObject(await store.blob(layer), 'the bundle'),
  );
  const proofs = {
    certificates: certificatesOf(material.content).map(({ rawBytes }) => new X509Certificate(rawBytes)),
    logEntries: material.tlogEntries,
    timestamps:
      material.timestampVerificationData?.rfc3161Timestamps.map(({ signedTimestamp }) => signedTimestamp) ?? [],
  };
  if (content.$case === 'dsseEnvelope') {
    const { payloadType, payload, signatures } = content.dsseEnvelope;
    return statementClaim(payloadType, payload, { ...proofs, value: signatures[0]?.sig ?? Buffer.of() }, digest);
  }
  // A plain signature is over the image's manifest itself.
  const { bytes } = await home.manifest(digest);
  return {
    signature: { ...proofs, signed: bytes, payload: bytes, value: content.messageSignature.signature },
    digests: [digest],
  };
}

function certificatesOf(key: Bundle['verificationMaterial']['content']): { rawBytes: Buffer }[] {
  if (key.$case === 'x509CertificateChain') return key.x509CertificateChain.certificates;
  return key.$case === 'certificate' ? [key.certificate] : [];
}
