// The structures here are those of RFC 5280, section 5.
import type { X509Certificate } from 'node:crypto';
import { takeTurn } from '../../../pacing/pause.ts';
import { TAG, type Der } from '../../../values/x509/der.ts';
import type { Http } from '../../registry/traffic.ts';
import { Rejection } from '../../rejection.ts';
import { checkPeriod, fetchDer, identityOf, isSignedBy, sameBytes, type RevocationStatus } from './signed-answer.ts';

const MAX_CRL_BYTES = 32 << 20;
const ENTRIES_PER_TURN = 5000;
const ISSUING_DISTRIBUTION_POINT = '2.5.29.28';
/** These are the context tags of an IssuingDistributionPoint. */
const SCOPE = { name: 0, onlyEndEntities: 1, onlyAuthorities: 2 };

export async function askCrl(
  http: Http,
  url: string,
  certificate: X509Certificate,
  issuer: X509Certificate,
): Promise<RevocationStatus> {
  const list = await fetchDer(http, { url, maxBytes: MAX_CRL_BYTES });
  const { serial, issuer: issuerName } = identityOf(certificate);
  const body = list.part(0);
  const [, name, thisUpdate, ...optional] = body.parts().filter(({ tag }) => tag !== TAG.integer);
  if (!name || !thisUpdate || !sameBytes(name.raw, issuerName.raw) || !isSignedBy(list, issuer)) {
    throw new Rejection("the CRL is not signed by the certificate's issuer");
  }
  const entries = optional.find(({ tag }) => tag === TAG.sequence);
  if (entries && (await hasSerial(entries, serial))) return { revoked: true, until: Infinity };
  // A list that covers only some certificates, or only recent changes, cannot show that this one is good.
  for (const extension of body.tagged(0)?.part(0).parts() ?? []) {
    if (!leavesCovered(extension, url, certificate)) throw new Rejection('the CRL does not cover the certificate');
  }
  const nextUpdate = optional.find(({ tag }) => tag === TAG.utcTime || tag === TAG.generalizedTime);
  return { revoked: false, until: checkPeriod(thisUpdate, nextUpdate) };
}

/** A list may have a million entries, so other requests get a turn while it is read. */
async function hasSerial(entries: Der, serial: Der): Promise<boolean> {
  let count = 0;
  for (const { content } of entries.eachPart()) {
    if (sameBytes(content.subarray(0, serial.raw.length), serial.raw)) return true;
    if (++count % ENTRIES_PER_TURN === 0) await takeTurn();
  }
  return false;
}

function leavesCovered(extension: Der, url: string, { ca }: X509Certificate): boolean {
  if (extension.part(0).dottedOid() !== ISSUING_DISTRIBUTION_POINT) return extension.part(1).tag !== TAG.boolean;
  return extension
    .part(-1)
    .part(0)
    .parts()
    .every((limit) =>
      limit.contextTag === SCOPE.name
        ? limit
            .part(0)
            .parts()
            .some((name) => name.text() === url)
        : limit.contextTag === (ca ? SCOPE.onlyAuthorities : SCOPE.onlyEndEntities),
    );
}
