import type { X509Certificate } from '@sigstore/core';
import { type CosignSigner, extensionId, type Identity } from '../../runtime/image-ports.ts';
import { compileRegex } from '../../values/text/regex.ts';
import { matchWildcard } from '../../values/text/wildcard.ts';
import { Rejection } from '../rejection.ts';

const FULCIO = '1.3.6.1.4.1.57264.1';
const SUBJECT_ALTERNATIVE_NAME = '2.5.29.17';
/** The tags of an email address, a DNS name and a URI. */
const TEXT_NAMES = [1, 2, 6];
/** Fulcio's first extensions hold bare text, and its later ones a DER string. */
const LAST_BARE_EXTENSION = 6;

/** Compares whole names. Only a regular expression, as everywhere in Kubernetes, may match a part. */
export function checkIdentity(certificate: X509Certificate, { identities = [], extensions = {} }: CosignSigner): void {
  const mismatches = identities.map((identity) => mismatchOf(certificate, identity));
  if (mismatches.length > 0 && mismatches.every(Boolean)) throw new Rejection(mismatches.join('; '));
  for (const [key, wanted] of Object.entries(extensions)) {
    const id = extensionId(key);
    if (!id) throw new Rejection(`invalid certificate extension ${key}`);
    const found = extensionText(certificate, id);
    if (!matchWildcard(wanted, found)) {
      throw new Rejection(`extension mismatch: expected ${wanted} for key ${key}, received ${found}`);
    }
  }
}

function mismatchOf(certificate: X509Certificate, identity: Identity): string | undefined {
  const { subject, subjectRegExp, issuer, issuerRegExp, literal } = identity;
  const is = (wanted: string, found: string): boolean => (literal ? wanted === found : matchWildcard(wanted, found));
  const names = namesOf(certificate);
  const foundIssuer = extensionText(certificate, `${FULCIO}.8`) || extensionText(certificate, `${FULCIO}.1`);
  const differs = (field: string, wanted: string, found: string): string =>
    `${field} mismatch: expected ${wanted}, received ${found}`;
  if (subject && !names.some((name) => is(subject, name))) return differs('subject', subject, names.join(', '));
  if (subjectRegExp && !names.some((name) => compileRegex(subjectRegExp).test(name))) {
    return differs('subject', subjectRegExp, names.join(', '));
  }
  if (issuer && !is(issuer, foundIssuer)) return differs('issuer', issuer, foundIssuer);
  if (issuerRegExp && !compileRegex(issuerRegExp).test(foundIssuer))
    return differs('issuer', issuerRegExp, foundIssuer);
  return undefined;
}

function namesOf(certificate: X509Certificate): string[] {
  const listed = certificate.extension(SUBJECT_ALTERNATIVE_NAME)?.valueObj.subs[0]?.subs ?? [];
  const names = listed.filter(({ tag }) => TEXT_NAMES.some((number) => tag.isContextSpecific(number)));
  const username = certificate.extSubjectAltName?.otherName(`${FULCIO}.7`);
  return [...names.map(({ value }) => value.toString()), ...(username ? [username] : [])];
}

function extensionText(certificate: X509Certificate, id: string): string {
  const extension = certificate.extension(id);
  const isBare = Number(id.slice(FULCIO.length + 1)) <= LAST_BARE_EXTENSION;
  return (isBare ? extension : extension?.valueObj.subs[0])?.value.toString() ?? '';
}
