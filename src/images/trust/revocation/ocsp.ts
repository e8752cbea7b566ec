// The structures here are those of RFC 6960, section 4.
import { createHash, type X509Certificate } from 'node:crypto';
import { Der, TAG } from '../../../values/x509/der.ts';
import type { Http } from '../../registry/traffic.ts';
import { Rejection } from '../../rejection.ts';
import { enclosedCertificates, hasIssued, isValid } from '../certificates.ts';
import { checkPeriod, fetchDer, identityOf, isSignedBy, sameBytes, type RevocationStatus } from './signed-answer.ts';

const MAX_RESPONSE_BYTES = 64 << 10;
const OCSP_SIGNING = '1.3.6.1.5.5.7.3.9';
/** Every responder knows certificates by SHA-1 hashes. They only name the certificate, and protect nothing. */
const SHA1_OID = Buffer.of(0x2b, 0x0e, 0x03, 0x02, 0x1a);
const [GOOD, REVOKED] = [0, 1];

export async function askOcsp(
  http: Http,
  url: string,
  certificate: X509Certificate,
  issuer: X509Certificate,
): Promise<RevocationStatus> {
  const { serial, issuer: issuerName } = identityOf(certificate);
  const hashes = [issuerName.raw, identityOf(issuer).keyInfo.part(1).bits()].map((bytes) =>
    encode(TAG.octetString, createHash('sha1').update(bytes).digest()),
  );
  const certificateId = [...hashes, serial.raw];
  const algorithm = sequence(encode(TAG.oid, SHA1_OID), encode(TAG.null));
  const response = await fetchDer(http, {
    url,
    method: 'POST',
    headers: { 'content-type': 'application/ocsp-request' },
    body: sequence(sequence(sequence(sequence(sequence(algorithm, ...certificateId))))),
    maxBytes: MAX_RESPONSE_BYTES,
  });
  const outcome = response.part(0).integer();
  if (outcome !== 0n) throw new Rejection(`the OCSP responder answered with error ${outcome}`);
  const signed = new Der(response.part(1).part(0).part(1).content);
  if (![issuer, ...delegatesOf(signed, issuer)].some((signer) => isSignedBy(signed, signer))) {
    throw new Rejection("the OCSP response is not signed by the certificate's issuer");
  }
  const answers = signed
    .part(0)
    .parts()
    .find(({ tag }) => tag === TAG.sequence);
  const answer = answers
    ?.parts()
    .find((one) => certificateId.every((field, at) => sameBytes(field, one.part(0).part(at + 1).raw)));
  if (!answer) throw new Rejection('the OCSP response is about another certificate');
  const status = answer.part(1).contextTag;
  if (status === REVOKED) return { revoked: true, until: Infinity };
  if (status !== GOOD) throw new Rejection('the OCSP responder does not know the certificate');
  const fourth = answer.parts()[3];
  return { revoked: false, until: checkPeriod(answer.part(2), fourth?.contextTag === 0 ? fourth.part(0) : undefined) };
}

/** An issuer may let another key answer for it, but only through a certificate that says so. */
function delegatesOf(signed: Der, issuer: X509Certificate): X509Certificate[] {
  const enclosed = signed.tagged(0)?.part(0).parts() ?? [];
  return enclosedCertificates(enclosed.map(({ raw }) => raw)).filter(
    (one) => one.keyUsage?.includes(OCSP_SIGNING) && isValid(one, new Date()) && hasIssued(issuer, one),
  );
}

function sequence(...parts: Uint8Array[]): Buffer {
  return encode(TAG.sequence, ...parts);
}

/** A request is about 80 bytes long, so each length fits in one byte. */
function encode(tag: number, ...parts: Uint8Array[]): Buffer {
  const content = Buffer.concat(parts);
  if (content.length > 0x7f) throw new Rejection("the certificate's serial number is too long");
  return Buffer.concat([Buffer.of(tag, content.length), content]);
}
