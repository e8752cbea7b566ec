// This folder verifies cosign signatures and attestations. It finds them in either of cosign's storage formats
// (classic-format.ts, bundle-format.ts), and checks each against the policy's key or identity (signature-check.ts).
import { statementTime } from '../../rules/cel/images/statement-time.ts';
import type { CosignSigner } from '../../runtime/image-ports.ts';
import type { JsonObject } from '../../values/json.ts';
import type { Repository } from '../registry/repository.ts';
import { acceptedOf, AccessDenied, checkAnnotations, Outage, reasonOf, Rejection } from '../rejection.ts';
import { findBundles } from './bundle-format.ts';
import { findByReferrer, findByTag } from './classic-format.ts';
import { SignatureCheck, type Sigstore } from './signature-check.ts';
import type { ClaimReader } from './signature.ts';

const MAX_SIGNATURES = 100;

const FORMATS = { tags: findByTag, referrers: findByReferrer, bundles: findBundles };

/** A format holds no signature at all. */
class NothingFound extends Rejection {}

/** A format holds signatures, and none of them is good. */
class NoneAccepted extends Rejection {}

/** A verified statement. `signedAt` is 0 if no log or timestamp authority vouches for a time. */
interface Accepted {
  readonly statement: JsonObject;
  readonly signedAt: number;
}

/** Throws unless the signer has signed the digest. For an attestation, gives all its statements, the newest last. */
export async function verifyCosign(
  imageRepository: Repository,
  digest: string,
  signer: CosignSigner,
  attestation: string | undefined,
  sigstore: Sigstore,
): Promise<JsonObject[]> {
  const check = new SignatureCheck(signer, sigstore);
  const signatureRepository = imageRepository.sibling(signer.repository);
  const search = { imageRepository, signatureRepository, digest, attestation, tagPrefix: signer.tagPrefix };
  const accept = async (read: ClaimReader): Promise<Accepted[]> => {
    const { signature, digests, annotations, statement } = await read();
    if (!digests.includes(digest)) throw new Rejection('it is for another image');
    if (attestation && statement?.predicateType !== attestation) throw new Rejection('it is of another predicate type');
    checkAnnotations(annotations, signer.annotations);
    const times = (await check.verify(signature)).map(Number);
    return attestation && statement ? [{ statement, signedAt: times.length > 0 ? Math.min(...times) : 0 }] : [];
  };
  const verifyFormat = async (format: keyof typeof FORMATS): Promise<Accepted[]> => {
    const readers = await FORMATS[format](search);
    if (readers.length === 0) {
      throw new NothingFound(
        attestation ? `no attestations found for predicate type ${attestation}` : 'no signatures found',
      );
    }
    if (readers.length > MAX_SIGNATURES)
      throw new Rejection(`the image is past the limit of ${MAX_SIGNATURES} signatures`);
    const headline = `no matching ${attestation ? 'attestations' : 'signatures'}`;
    try {
      return (await acceptedOf(readers, accept, { headline, all: attestation !== undefined })).flat();
    } catch (error) {
      throw new NoneAccepted(reasonOf(error));
    }
  };
  const attempts = signer.formats.map(verifyFormat);
  const accepted = await (attestation ? allStatements(attempts) : anySignature(attempts));
  const madeAt = ({ statement, signedAt }: Accepted): number => statementTime(statement) ?? signedAt;
  return accepted
    .toSorted((a, b) => madeAt(a) - madeAt(b) || a.signedAt - b.signedAt)
    .map(({ statement }) => statement);
}

/** One good signature is enough, whatever became of the search in another format. */
function anySignature(attempts: Promise<Accepted[]>[]): Promise<Accepted[]> {
  return Promise.any(attempts).catch(({ errors }: AggregateError) => Promise.reject(errorToReport(errors)));
}

/** Every statement is held to the policy's conditions, so a search that may have missed one cannot pass. */
async function allStatements(attempts: Promise<Accepted[]>[]): Promise<Accepted[]> {
  const settled = await Promise.allSettled(attempts);
  const statements = settled.flatMap((result) => (result.status === 'fulfilled' ? result.value : []));
  const errors: unknown[] = settled.flatMap((result) => (result.status === 'rejected' ? [result.reason] : []));
  if (statements.length === 0) throw errorToReport(errors);
  // Artifactory answers 403 for a tag that does not exist.
  const gap = errors.find((error) => ![NothingFound, NoneAccepted, AccessDenied].some((type) => error instanceof type));
  if (gap) throw gap;
  return statements;
}

/** Bad evidence in one format is not excused by an outage in another. */
function errorToReport(errors: unknown[]): unknown {
  return (
    errors.find((error) => error instanceof NoneAccepted) ??
    errors.find((error) => error instanceof Outage) ??
    errors.find((error) => !(error instanceof NothingFound)) ??
    errors[0]
  );
}
