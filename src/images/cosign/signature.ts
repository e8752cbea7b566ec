import type { X509Certificate } from 'node:crypto';
import type { TransparencyLogEntry } from '@sigstore/bundle';
import { dsse } from '@sigstore/core';
import { isObject, valueAt, type Json, type JsonObject } from '../../values/json.ts';
import type { Repository } from '../registry/repository.ts';
import { Rejection } from '../rejection.ts';
import { parseObject, readObject } from '../untrusted-json.ts';

const IN_TOTO = 'application/vnd.in-toto+json';

/** A signature in any of cosign's formats, not yet verified. */
export interface Signature {
  /** The bytes that were signed. */
  readonly signed: Buffer;
  /** A log entry holds the hash of these bytes. For DSSE, they are the payload alone. */
  readonly payload: Buffer;
  readonly value: Buffer;
  /** The DSSE envelope as it was stored, for a classic attestation. */
  readonly envelope?: Buffer | undefined;
  readonly certificates: readonly X509Certificate[];
  readonly logEntries: readonly TransparencyLogEntry[];
  readonly timestamps: readonly Buffer[];
}

/** A claim is what a signature says about an image. It may be believed only after the signature is verified. */
export interface SignedClaim {
  readonly signature: Signature;
  readonly digests: readonly string[];
  readonly annotations?: Json | undefined;
  readonly statement?: JsonObject | undefined;
}

/** Says which signatures to look for. */
export interface SignatureSearch {
  readonly imageRepository: Repository;
  readonly signatureRepository: Repository;
  readonly digest: string;
  /** This is the predicate type. A format may use it to skip what is labelled with another. */
  readonly attestation: string | undefined;
  readonly tagPrefix: string | undefined;
}

/** Reads one signature. One that is malformed throws, and spoils no other. */
export type ClaimReader = () => Promise<SignedClaim>;

type Proofs = Omit<Signature, 'signed' | 'payload'>;

/** Reads the claim of cosign's "simple signing" payload. */
export function simpleClaim(payload: Buffer, proofs: Proofs): SignedClaim {
  const content = parseObject(payload, 'the signed payload');
  const digest = valueAt(content, ['critical', 'image', 'docker-manifest-digest']);
  return {
    signature: { ...proofs, signed: payload, payload },
    digests: typeof digest === 'string' ? [digest] : [],
    annotations: content.optional,
  };
}

/** Reads the claim of an in-toto statement in a DSSE envelope. */
export async function statementClaim(
  payloadType: string,
  payload: Buffer,
  proofs: Proofs,
  digest: string,
): Promise<SignedClaim> {
  if (payloadType !== IN_TOTO) throw new Rejection('the envelope does not hold an in-toto statement');
  const statement = await readObject(payload, 'the statement');
  const [algorithm = '', hex] = digest.split(':');
  const subjects = Array.isArray(statement.subject) ? statement.subject : [];
  const subject = subjects.find((one) => valueAt(one, ['digest', algorithm]) === hex);
  return {
    signature: { ...proofs, signed: dsse.preAuthEncoding(payloadType, payload), payload },
    digests: subject ? [digest] : [],
    annotations: isObject(subject) ? subject.annotations : undefined,
    statement,
  };
}
