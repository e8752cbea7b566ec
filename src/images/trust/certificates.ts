import { X509Certificate } from 'node:crypto';
import { X509Certificate as ParsedCertificate } from '@sigstore/core';
import { takeTurn } from '../../pacing/pause.ts';
import { Rejection } from '../rejection.ts';

const MAX_CERTIFICATES = 100;
const MAX_INTERMEDIATES = 10;
/** A signature that is checked by a key may bring a longer chain than could be followed. */
const MAX_ENCLOSED = 16;
const NAME_CONSTRAINTS = '2.5.29.30';
const ANY_USAGE = '2.5.29.37.0';
const USAGES = { 'code signing': '1.3.6.1.5.5.7.3.3', timestamping: '1.3.6.1.5.5.7.3.8' };
const PEM_BLOCK = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;

interface ChainCheck {
  readonly trusted: readonly X509Certificate[];
  /** Certificates that came with the signature. They prove nothing by themselves. */
  readonly intermediates?: readonly X509Certificate[] | undefined;
  readonly at: Date;
  readonly usage: keyof typeof USAGES;
}

export function parseCertificates(text: string): X509Certificate[] {
  return pemBlocks(text).map((block) => new X509Certificate(block));
}

/** Parses the certificates that came with a signature, each PEM or DER. */
export function enclosedCertificates(encoded: readonly (string | Uint8Array)[]): X509Certificate[] {
  if (encoded.length > MAX_ENCLOSED)
    throw new Rejection(`it holds more than the limit of ${MAX_ENCLOSED} certificates`);
  return encoded.map((one) => new X509Certificate(one));
}

/** Takes PEM, or PEM in base64. */
export function pemBlocks(text: string): string[] {
  const blocks = (text.includes('-----') ? text : Buffer.from(text, 'base64').toString()).match(PEM_BLOCK);
  if (!blocks) throw new Rejection('no PEM certificate was found');
  if (blocks.length > MAX_CERTIFICATES)
    throw new Rejection(`there are more than the limit of ${MAX_CERTIFICATES} certificates`);
  return blocks;
}

/** Parses the certificate again for its extensions, which Node does not read. */
export function detailsOf(certificate: X509Certificate): ParsedCertificate {
  return ParsedCertificate.parse(Buffer.from(certificate.raw));
}

/** Gives the path from a certificate to a trusted one, each valid at the time and fit for the usage. */
export async function verifyChain(leaf: X509Certificate, check: ChainCheck): Promise<X509Certificate[]> {
  const { trusted, intermediates = [], at } = check;
  if (intermediates.length > MAX_INTERMEDIATES) {
    throw new Rejection(`the certificate chain is past the limit of ${MAX_INTERMEDIATES}`);
  }
  // A root that was renewed has its key in two certificates, so those that are valid are tried first.
  const issuers = [...trusted, ...intermediates].toSorted((a, b) => Number(isValid(b, at)) - Number(isValid(a, at)));
  const path = [leaf];
  for (let last = leaf; !trusted.some(({ raw }) => raw.equals(last.raw)); path.push(last)) {
    last = await issuerOf(
      last,
      issuers.filter((one) => !path.includes(one)),
    );
  }
  path.forEach((certificate, depth) => checkLink(certificate, depth, check));
  return path;
}

async function issuerOf(child: X509Certificate, candidates: readonly X509Certificate[]): Promise<X509Certificate> {
  for (const candidate of candidates.filter((one) => child.checkIssued(one))) {
    // A chain can bring keys that are slow to check.
    await takeTurn();
    if (hasIssued(candidate, child)) return candidate;
  }
  throw new Rejection('the certificate is signed by an unknown authority');
}

export function hasIssued(issuer: X509Certificate, child: X509Certificate): boolean {
  return issuer.ca && child.checkIssued(issuer) && child.verify(issuer.publicKey);
}

function checkLink(certificate: X509Certificate, depth: number, { at, usage }: ChainCheck): void {
  if (!isValid(certificate, at)) {
    throw new Rejection(`a certificate has expired or was not yet valid at ${at.toISOString()}`);
  }
  // Node gives the extended usages under this name.
  const usages: readonly string[] | undefined = certificate.keyUsage;
  const fits = usages
    ? usages.includes(USAGES[usage]) || usages.includes(ANY_USAGE)
    : depth > 0 || usage !== 'timestamping';
  if (!fits) throw new Rejection(`a certificate may not be used for ${usage}`);
  if (depth === 0) return;
  const details = detailsOf(certificate);
  const longest = details.extBasicConstraints?.pathLenConstraint;
  if (longest !== undefined && depth - 1 > longest)
    throw new Rejection('the chain is longer than its authority allows');
  if (details.extension(NAME_CONSTRAINTS))
    throw new Rejection('an authority has name constraints, which are not supported');
}

export function isValid({ validFrom, validTo }: X509Certificate, at: Date): boolean {
  return new Date(validFrom) <= at && at <= new Date(validTo);
}
