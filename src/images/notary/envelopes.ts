import type { X509Certificate } from 'node:crypto';
import { decode, encode } from 'cborg';
import { isObject } from '../../values/json.ts';
import { Rejection } from '../rejection.ts';
import { enclosedCertificates } from '../trust/certificates.ts';
import { checkProofSize, parseObject } from '../untrusted-json.ts';

const TIMESTAMP = 'io.cncf.notary.timestampSignature';
const COSE_SIGN1_TAG = 0xd2;
const [COSE_ALGORITHM, COSE_CRITICAL, COSE_CONTENT_TYPE, COSE_CHAIN] = [1, 2, 3, 33];
const COSE_ALGORITHMS = new Map<unknown, string>([
  [-37, 'PS256'],
  [-38, 'PS384'],
  [-39, 'PS512'],
  [-7, 'ES256'],
  [-35, 'ES384'],
  [-36, 'ES512'],
]);

/** A Notary signature in either encoding, not yet verified. */
export interface Envelope {
  readonly algorithm: unknown;
  readonly contentType: unknown;
  readonly critical: unknown;
  /** A signed header. A time is RFC 3339 text or a Date. */
  header(name: string): unknown;
  readonly signed: Uint8Array;
  readonly payload: Buffer;
  readonly signature: Buffer;
  /** The signer's certificate comes first. */
  readonly chain: readonly X509Certificate[];
  readonly timestamp: Uint8Array | undefined;
}

export function parseEnvelope(mediaType: string | undefined, bytes: Buffer): Envelope {
  checkProofSize(bytes.length, 'the envelope');
  if (mediaType === 'application/jose+json') return parseJws(bytes);
  if (mediaType === 'application/cose') return parseCose(bytes);
  throw new Rejection('the signature is neither JWS nor COSE');
}

function parseJws(bytes: Buffer): Envelope {
  const { protected: encoded, payload, signature, header } = parseObject(bytes, 'the JWS envelope');
  if (
    typeof encoded !== 'string' ||
    typeof payload !== 'string' ||
    typeof signature !== 'string' ||
    !isObject(header)
  ) {
    throw new Rejection('the JWS envelope is incomplete');
  }
  const signedHeaders = parseObject(Buffer.from(encoded, 'base64url'), 'the JWS header');
  const timestamp = header[TIMESTAMP];
  return {
    algorithm: signedHeaders.alg,
    contentType: signedHeaders.cty,
    critical: signedHeaders.crit,
    header: (name) => signedHeaders[name],
    signed: Buffer.from(`${encoded}.${payload}`),
    payload: Buffer.from(payload, 'base64url'),
    signature: Buffer.from(signature, 'base64url'),
    chain: enclosedCertificates([header.x5c ?? []].flat().map((der) => Buffer.from(String(der), 'base64'))),
    timestamp: typeof timestamp === 'string' ? Buffer.from(timestamp, 'base64') : undefined,
  };
}

function parseCose(bytes: Buffer): Envelope {
  if (bytes[0] !== COSE_SIGN1_TAG) throw new Rejection('the COSE envelope is not a COSE_Sign1');
  const [encoded, header, payload, signature] = decodeCbor(bytes.subarray(1)) as unknown[];
  const signedHeaders = isBytes(encoded) && decodeCbor(encoded);
  if (!(signedHeaders instanceof Map && header instanceof Map && isBytes(payload) && isBytes(signature))) {
    throw new Rejection('the COSE envelope is incomplete');
  }
  const timestamp: unknown = header.get(TIMESTAMP);
  return {
    algorithm: COSE_ALGORITHMS.get(signedHeaders.get(COSE_ALGORITHM)),
    contentType: signedHeaders.get(COSE_CONTENT_TYPE),
    critical: signedHeaders.get(COSE_CRITICAL),
    header: (name) => signedHeaders.get(name),
    signed: encode(['Signature1', encoded, new Uint8Array(), payload]),
    payload: Buffer.from(payload),
    signature: Buffer.from(signature),
    chain: enclosedCertificates([header.get(COSE_CHAIN)].flat().filter(isBytes)),
    timestamp: isBytes(timestamp) ? timestamp : undefined,
  };
}

function decodeCbor(bytes: Uint8Array): unknown {
  const tags = { 1: (content: () => unknown): Date => new Date(Number(content()) * 1000) };
  return decode(bytes, { useMaps: true, rejectDuplicateMapKeys: true, tags });
}

function isBytes(value: unknown): value is Uint8Array {
  return value instanceof Uint8Array;
}
