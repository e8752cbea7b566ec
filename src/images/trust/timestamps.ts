import type { X509Certificate } from 'node:crypto';
import { ASN1Obj, RFC3161Timestamp } from '@sigstore/core';
import { Rejection } from '../rejection.ts';
import { detailsOf, enclosedCertificates, verifyChain } from './certificates.ts';

const GEN_TIME = 4;
const GENERALIZED_TIME = /^(\d{4})(\d\d)(\d\d)(\d\d)(\d\d)(\d\d)(?:\.\d+)?Z$/;

/** The library knows the hash only of an ECDSA signature. An RSA signature uses the signer's digest algorithm. */
class Timestamp extends RFC3161Timestamp {
  override get signatureAlgorithm(): string {
    return super.signatureAlgorithm ?? this.signerDigestAlgorithm;
  }
}

/** Gives the time that a timestamp claims, before it is verified. */
export function statedTime(der: Uint8Array): Date {
  return timeOf(new Timestamp(responseOf(der)));
}

/** Gives the time at which a trusted authority saw `data`, and that authority's chain. */
export async function verifyTimestamp(
  der: Uint8Array,
  data: Buffer,
  trusted: readonly X509Certificate[],
): Promise<{ at: Date; chain: X509Certificate[] }> {
  const response = responseOf(der);
  const timestamp = new Timestamp(response);
  const signedData = response.subs[1]?.subs[1]?.subs[0];
  const enclosed = signedData?.subs.find(({ tag }) => tag.isContextSpecific(0))?.subs ?? [];
  const intermediates = enclosedCertificates(enclosed.map((certificate) => certificate.toDER()));
  const signer = [...trusted, ...intermediates].find((certificate) => {
    const { serialNumber, issuer } = detailsOf(certificate);
    return serialNumber.equals(timestamp.signerSerialNumber) && issuer.equals(timestamp.signerIssuer);
  });
  if (!signer) throw new Rejection('the timestamp is from an unknown authority');
  const at = timeOf(timestamp);
  const chain = await verifyChain(signer, { trusted, intermediates, at, usage: 'timestamping' });
  timestamp.verify(data, signer.publicKey);
  return { at, chain };
}

/** `der` is an RFC 3161 response or its bare token. The library reads a response, whose second member is the token. */
function responseOf(der: Uint8Array): ASN1Obj {
  const parsed = ASN1Obj.parseBuffer(Buffer.from(der));
  return parsed.subs[0]?.tag.isOID() ? new ASN1Obj(parsed.tag, parsed.value, [parsed, parsed]) : parsed;
}

/** The library reads a fraction of a second only if it has three digits, and DER drops trailing zeros. */
function timeOf({ tstInfo }: RFC3161Timestamp): Date {
  const text = tstInfo.root.subs[GEN_TIME]?.value.toString() ?? '';
  if (!GENERALIZED_TIME.test(text)) throw new Rejection('the timestamp has no valid time');
  return new Date(text.replace(GENERALIZED_TIME, '$1-$2-$3T$4:$5:$6Z'));
}
