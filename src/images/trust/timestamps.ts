import { X509Certificate } from 'node:crypto';
import { ASN1Obj, RFC3161Timestamp } from '@sigstore/core';
import { Rejection } from '../rejection.ts';
import { detailsOf, verifyChain } from './certificates.ts';

const GEN_TIME = 4;
const GENERALIZED_TIME = /^(\d{4})(\d\d)(\d\d)(\d\d)(\d\d)(\d\d)(?:\.\d+)?Z$/;

/** The time at which a trusted authority saw `data`. `der` is an RFC 3161 response, or the bare token of one. */
export function verifyTimestamp(der: Uint8Array, data: Buffer, trusted: readonly X509Certificate[]): Date {
  const parsed = ASN1Obj.parseBuffer(Buffer.from(der));
  // The library reads a response, whose second member is the token.
  const response = parsed.subs[0]?.tag.isOID() ? new ASN1Obj(parsed.tag, parsed.value, [parsed, parsed]) : parsed;
  const timestamp = new RFC3161Timestamp(response);
  const signedData = response.subs[1]?.subs[1]?.subs[0];
  const enclosed = signedData?.subs.find(({ tag }) => tag.isContextSpecific(0))?.subs ?? [];
  const intermediates = enclosed.map((certificate) => new X509Certificate(certificate.toDER()));
  const signer = [...trusted, ...intermediates].find((certificate) => {
    const { serialNumber, issuer } = detailsOf(certificate);
    return serialNumber.equals(timestamp.signerSerialNumber) && issuer.equals(timestamp.signerIssuer);
  });
  if (!signer) throw new Rejection('the timestamp is from an unknown authority');
  const at = timeOf(timestamp);
  verifyChain(signer, { trusted, intermediates, at, usage: 'timestamping' });
  timestamp.verify(data, signer.publicKey);
  return at;
}

/** The library reads a fraction of a second only if it has three digits, and DER drops trailing zeros. */
function timeOf({ tstInfo }: RFC3161Timestamp): Date {
  const text = tstInfo.root.subs[GEN_TIME]?.value.toString() ?? '';
  if (!GENERALIZED_TIME.test(text)) throw new Rejection('the timestamp has no valid time');
  return new Date(text.replace(GENERALIZED_TIME, '$1-$2-$3T$4:$5:$6Z'));
}
