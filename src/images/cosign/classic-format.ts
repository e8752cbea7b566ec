import { valueAt } from '../../values/json.ts';
import { tagFor, type Descriptor, type Repository } from '../registry/repository.ts';
import { enclosedCertificates, pemBlocks } from '../trust/certificates.ts';
import { checkProofSize, parseObject, readObject } from '../untrusted-json.ts';
import { parseLogBundle } from './rekor.ts';
import { simpleClaim, statementClaim, type SignedClaim, type ClaimReader, type SignatureSearch } from './signature.ts';

/** Finds the layers of the `.sig` or `.att` tag, one signature each. */
export async function findByTag(search: SignatureSearch): Promise<ClaimReader[]> {
  const { signatureRepository, digest, attestation, tagPrefix = '' } = search;
  const manifest = await signatureRepository.findManifest(
    `${tagPrefix}${tagFor(digest)}.${attestation ? 'att' : 'sig'}`,
  );
  return readersOf(manifest?.content.layers ?? [], search);
}

/** Finds the same layers, attached as OCI 1.1 referrers. */
export async function findByReferrer(search: SignatureSearch): Promise<ClaimReader[]> {
  const wanted = `application/vnd.dev.cosign.artifact.${search.attestation ? 'att' : 'sig'}.v1+json`;
  const manifests = await search.signatureRepository.referrers(search.digest, (type) => type === wanted);
  return readersOf(
    manifests.flatMap(({ content }) => content.layers ?? []),
    search,
  );
}

function readersOf(
  layers: readonly Descriptor[],
  { signatureRepository, digest, attestation }: SignatureSearch,
): ClaimReader[] {
  return layers
    .filter(({ annotations }) => !attestation || (annotations?.predicateType ?? attestation) === attestation)
    .map((layer) => () => readLayer(signatureRepository, layer, attestation ? digest : undefined));
}

async function readLayer(
  signatureRepository: Repository,
  layer: Descriptor,
  attested: string | undefined,
): Promise<SignedClaim> {
  const blob = await signatureRepository.blob(layer);
  const annotation = (name: string): string | undefined => layer.annotations?.[`dev.sigstore.cosign/${name}`];
  const [certificate, bundle, timestamp] = [
    annotation('certificate'),
    annotation('bundle'),
    annotation('rfc3161timestamp'),
  ];
  checkProofSize([certificate, annotation('chain'), bundle, timestamp].join('').length, 'the proof');
  const proofs = {
    certificates: certificate ? enclosedCertificates(pemBlocks(`${certificate}\n${annotation('chain') ?? ''}`)) : [],
    logEntries: bundle ? [parseLogBundle(bundle)] : [],
    timestamps: timestamp ? [fromBase64(parseObject(timestamp, 'the timestamp').SignedRFC3161Timestamp)] : [],
  };
  if (!attested) {
    return simpleClaim(blob, {
      ...proofs,
      value: fromBase64(layer.annotations?.['dev.cosignproject.cosign/signature']),
    });
  }
  const envelope = await readObject(blob, 'the attestation');
  const value = fromBase64(valueAt(envelope, ['signatures', 0, 'sig']));
  return statementClaim(
    String(envelope.payloadType),
    fromBase64(envelope.payload),
    { ...proofs, value, envelope: blob },
    attested,
  );
}

function fromBase64(text: unknown): Buffer {
  return Buffer.from(typeof text === 'string' ? text : '', 'base64');
}
