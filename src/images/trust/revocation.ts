import type { X509Certificate } from 'node:crypto';
import { Der } from '../../values/x509/der.ts';
import { ExpiringCache } from '../cache.ts';
import type { Http } from '../registry/traffic.ts';
import { Outage, reasonOf, Rejection } from '../rejection.ts';
import { detailsOf, hasIssued } from './certificates.ts';
import { askCrl } from './revocation/crl.ts';
import { askOcsp } from './revocation/ocsp.ts';
import type { RevocationStatus } from './revocation/signed-answer.ts';

/** An authority may revoke a certificate long before its last answer expires, so no answer is kept for longer. */
const STATUS_LIFE_MS = 60_000;
const MAX_STATUSES = 1000;
const MAX_URLS = 3;
const AUTHORITY_INFORMATION = '1.3.6.1.5.5.7.1.1';
const OCSP = '1.3.6.1.5.5.7.48.1';
const CRL_DISTRIBUTION_POINTS = '2.5.29.31';
const URI_TAG = 6;

/** Checks that certificates have not been revoked, as `notation` does: by OCSP first, and then by CRL. */
export class Revocation {
  readonly #http: Http;
  readonly #statuses = new ExpiringCache<RevocationStatus>({ lifeMs: STATUS_LIFE_MS, maxEntries: MAX_STATUSES });

  constructor(http: Http) {
    this.#http = http;
  }

  /**
   * Throws unless every certificate of a verified chain is in good standing, and gives the time until which that holds.
   * The certificates that came with the signature are `enclosed`. They may supply an issuer's key, but never a URL.
   */
  async check(
    chain: readonly X509Certificate[],
    trusted: readonly X509Certificate[],
    enclosed: readonly X509Certificate[],
  ): Promise<number> {
    let until = Infinity;
    // A chain ends at the first trusted certificate. The loop also visits the trusted issuers that it adds above that.
    const certificates = new Set(chain);
    for (const certificate of certificates) {
      if (certificate.subject === certificate.issuer && certificate.verify(certificate.publicKey)) continue;
      const issuer = [...chain, ...trusted, ...enclosed].find((one) => hasIssued(one, certificate));
      if (issuer && trusted.includes(issuer)) certificates.add(issuer);
      const status = await this.#statusOf(certificate, issuer);
      if (status.revoked) throw new Rejection(`the certificate ${nameOf(certificate)} has been revoked`);
      until = Math.min(until, status.until);
    }
    return until;
  }

  async #statusOf(certificate: X509Certificate, issuer: X509Certificate | undefined): Promise<RevocationStatus> {
    const sources = [
      ...ocspUrls(certificate).map((url) => ({ url, ask: askOcsp })),
      ...crlUrls(certificate).map((url) => ({ url, ask: askCrl })),
    ];
    if (sources.length === 0) return { revoked: false, until: Infinity };
    const headline = `the revocation status of ${nameOf(certificate)} is unknown`;
    if (!issuer) throw new Rejection(`${headline}: its issuer's certificate is missing`);
    const key = `${certificate.fingerprint256} ${issuer.fingerprint256}`;
    return this.#statuses.get(issuer.fingerprint256, key, async (validity) => {
      const errors: unknown[] = [];
      for (const { url, ask } of sources) {
        try {
          const { revoked, until } = await ask(this.#http, url, certificate, issuer);
          validity.endBy(until);
          return { revoked, until: validity.until };
        } catch (error) {
          errors.push(error);
        }
      }
      const rejections = errors.filter((error) => !(error instanceof Outage));
      if (rejections.length > 0) throw new Rejection(`${headline}: ${rejections.map(reasonOf).join('; ')}`);
      throw new Outage(`${headline}: ${(errors as Outage[]).map(({ message }) => message).join('; ')}`);
    });
  }
}

function nameOf({ subject = '' }: X509Certificate): string {
  return `"${subject.replaceAll('\n', ', ')}"`;
}

function ocspUrls(certificate: X509Certificate): string[] {
  const responders = entriesOf(certificate, AUTHORITY_INFORMATION).filter((one) => one.part(0).dottedOid() === OCSP);
  return urlsAmong(responders.map((entry) => entry.part(1)));
}

function crlUrls(certificate: X509Certificate): string[] {
  const points = entriesOf(certificate, CRL_DISTRIBUTION_POINTS);
  return urlsAmong(points.flatMap((point) => point.tagged(0)?.tagged(0)?.parts() ?? []));
}

function entriesOf(certificate: X509Certificate, extension: string): Der[] {
  const value = detailsOf(certificate).extension(extension)?.value;
  return value ? new Der(value).parts() : [];
}

/** HTTP URLs come first. Others, such as LDAP's, cannot be asked, so a certificate that has only those is refused. */
function urlsAmong(names: readonly Der[]): string[] {
  return names
    .filter(({ contextTag }) => contextTag === URI_TAG)
    .map((name) => name.text())
    .toSorted((left, right) => Number(right.startsWith('http')) - Number(left.startsWith('http')))
    .slice(0, MAX_URLS);
}
