// OCSP responses and CRLs are both a body, an algorithm and a signature, with a period in which they may be believed.
import { constants, verify, type X509Certificate } from 'node:crypto';
import { Der, TAG } from '../../../values/x509/der.ts';
import type { Http, RegistryRequest } from '../../registry/traffic.ts';
import { Rejection } from '../../rejection.ts';

const CLOCK_SKEW_MS = 5 * 60_000;
const RSA_PSS = '1.2.840.113549.1.1.10';

/** The hash of each signature algorithm. RSA-PSS names its hash in a parameter, and Ed25519 takes none. */
const HASHES = new Map([
  ['1.2.840.113549.1.1.11', 'sha256'],
  ['1.2.840.113549.1.1.12', 'sha384'],
  ['1.2.840.113549.1.1.13', 'sha512'],
  ['1.2.840.10045.4.3.2', 'sha256'],
  ['1.2.840.10045.4.3.3', 'sha384'],
  ['1.2.840.10045.4.3.4', 'sha512'],
  ['2.16.840.1.101.3.4.2.1', 'sha256'],
  ['2.16.840.1.101.3.4.2.2', 'sha384'],
  ['2.16.840.1.101.3.4.2.3', 'sha512'],
  ['1.3.101.112', null],
]);

export interface RevocationStatus {
  readonly revoked: boolean;
  /** The status may be believed until this time. */
  readonly until: number;
}

export async function fetchDer(http: Http, request: RegistryRequest): Promise<Der> {
  if (!/^https?:\/\//.test(request.url)) throw new Rejection(`${request.url} is not an HTTP URL`);
  const { status, body } = await http.send(request);
  if (status !== 200) throw new Rejection(`${request.url} answered with status ${status}`);
  return new Der(body);
}

export function isSignedBy(answer: Der, { publicKey: key }: X509Certificate): boolean {
  const algorithm = answer.part(1);
  const isPss = algorithm.part(0).dottedOid() === RSA_PSS;
  const hash = HASHES.get((isPss ? algorithm.part(1).part(0).part(0) : algorithm).part(0).dottedOid());
  if (hash === undefined) throw new Rejection('the answer is signed with an algorithm that is not supported');
  const padded = isPss ? { key, padding: constants.RSA_PKCS1_PSS_PADDING } : key;
  return verify(hash, answer.part(0).raw, padded, answer.part(2).bits());
}

/** Throws unless the answer is current, and gives the time at which it expires. */
export function checkPeriod(thisUpdate: Der, nextUpdate: Der | undefined): number {
  const start = Date.parse(thisUpdate.time());
  // An answer with no end claims only that it was true when it was made. An old one could be a replay.
  const end = nextUpdate ? Date.parse(nextUpdate.time()) : start + CLOCK_SKEW_MS;
  if (!(start - CLOCK_SKEW_MS <= Date.now() && Date.now() < end)) throw new Rejection('the answer is out of date');
  return end;
}

export function sameBytes(left: Uint8Array, right: Uint8Array): boolean {
  return Buffer.compare(left, right) === 0;
}

/** Gives the fields that identify a certificate, as they were encoded. */
export function identityOf(certificate: X509Certificate): Record<'serial' | 'issuer' | 'keyInfo', Der> {
  const body = new Der(certificate.raw).part(0);
  const first = body.part(0).tag === TAG.integer ? 0 : 1;
  return { serial: body.part(first), issuer: body.part(first + 2), keyInfo: body.part(first + 5) };
}
