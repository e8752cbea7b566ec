import { constants, verify, type KeyObject, type X509Certificate } from 'node:crypto';
import { isObject, type JsonObject } from '../../values/json.ts';
import type { Validity } from '../cache.ts';
import { Rejection } from '../rejection.ts';
import { verifyChain } from '../trust/certificates.ts';
import type { Revocation } from '../trust/revocation.ts';
import { verifyTimestamp } from '../trust/timestamps.ts';
import { parseObject } from '../untrusted-json.ts';
import type { Envelope } from './envelopes.ts';

const PAYLOAD_TYPE = 'application/vnd.cncf.notary.payload.v1+json';
const SCHEME = 'io.cncf.notary.signingScheme';
const EXPIRY = 'io.cncf.notary.expiry';

/** The specification ties the algorithm to the key, so the envelope cannot choose a weaker one. */
const ALGORITHM_OF_KEY = new Map<unknown, string>([
  [2048, 'PS256'],
  [3072, 'PS384'],
  [4096, 'PS512'],
  ['prime256v1', 'ES256'],
  ['secp384r1', 'ES384'],
  ['secp521r1', 'ES512'],
]);

export interface NotaryTrust {
  readonly authorities: readonly X509Certificate[];
  readonly timestampAuthorities: readonly X509Certificate[] | undefined;
  readonly revocation: Revocation;
  readonly validity: Validity;
}

/** Checks integrity, authenticity, time, expiry and revocation. `checkTarget` judges the descriptor that was signed. */
export async function checkEnvelope(
  envelope: Envelope,
  { authorities, timestampAuthorities, revocation, validity }: NotaryTrust,
  checkTarget: (target: JsonObject) => void,
): Promise<void> {
  const [leaf, ...intermediates] = envelope.chain;
  if (!leaf) throw new Rejection('the envelope has no certificate');
  checkSignature(envelope, leaf.publicKey);
  checkHeaders(envelope);
  const expiry = expiryOf(envelope);
  if (!(expiry > Date.now())) throw new Rejection('the signature has expired');
  if (timestampAuthorities && !envelope.timestamp) throw new Rejection('the signature has no timestamp');
  const stamp =
    timestampAuthorities &&
    envelope.timestamp &&
    (await verifyTimestamp(envelope.timestamp, envelope.signature, timestampAuthorities));
  const at = stamp?.at ?? new Date();
  const chain = await verifyChain(leaf, { trusted: authorities, intermediates, at, usage: 'code signing' });
  const { targetArtifact } = parseObject(envelope.payload, 'the signed payload');
  if (!isObject(targetArtifact)) throw new Rejection('the signed payload names no artifact');
  checkTarget(targetArtifact);

  // Revocation comes last, so that only a trusted certificate can name a URL, and an outage excuses nothing else.
  validity.endBy(await revocation.check(chain, authorities, intermediates));
  if (stamp) validity.endBy(await revocation.check(stamp.chain, timestampAuthorities, []));
  else for (const { validTo } of chain) validity.endBy(new Date(validTo));
  validity.endBy(expiry);
}

function expiryOf({ header }: Envelope): number {
  const expiry = header(EXPIRY) as string | Date | undefined;
  return expiry === undefined ? Infinity : new Date(expiry).getTime();
}

function checkSignature({ algorithm, signed, signature }: Envelope, key: KeyObject): void {
  const { namedCurve, modulusLength } = key.asymmetricKeyDetails ?? {};
  const wanted = ALGORITHM_OF_KEY.get(namedCurve ?? modulusLength);
  if (!wanted || algorithm !== wanted) throw new Rejection('the signature algorithm does not fit the key');
  const encoding = namedCurve
    ? { dsaEncoding: 'ieee-p1363' as const }
    : { padding: constants.RSA_PKCS1_PSS_PADDING, saltLength: constants.RSA_PSS_SALTLEN_DIGEST };
  if (!verify(`sha${wanted.slice(2)}`, signed, { key, ...encoding }, signature))
    throw new Rejection('invalid signature');
}

function checkHeaders({ contentType, critical, header }: Envelope): void {
  if (contentType !== PAYLOAD_TYPE) throw new Rejection('the payload is not a Notary payload');
  if (header(SCHEME) !== 'notary.x509') throw new Rejection('the signing scheme is not notary.x509');
  if (
    !Array.isArray(critical) ||
    !critical.includes(SCHEME) ||
    critical.some((name) => name !== SCHEME && name !== EXPIRY)
  ) {
    throw new Rejection('the signature has critical headers that are missing or not supported');
  }
}
