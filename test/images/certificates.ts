import 'reflect-metadata';
import { webcrypto } from 'node:crypto';
import * as x509 from '@peculiar/x509';
import { vi } from 'vitest';
import { keyPair } from './harness.ts';

const DAY = 86_400_000;

/** Sigstore's mock authorities are valid from the moment that they are made. */
export async function lastWeek(make) {
  vi.setSystemTime(Date.now() - 7 * DAY);
  try {
    return await make();
  } finally {
    vi.useRealTimers();
  }
}

/** A certificate with its key. Without an issuer it signs itself. An issuer's key must be P-256. */
export async function certify(name, { issuer, ca = false, pathLength, usage, key = keyPair(), days = [-1, 1] } = {}) {
  const algorithm = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
  const signingKey = (issuer ?? key).privateKey.export({ type: 'pkcs8', format: 'der' });
  const certificate = await x509.X509CertificateGenerator.create({
    subject: `CN=${name}`,
    issuer: `CN=${issuer?.name ?? name}`,
    notBefore: new Date(Date.now() + days[0] * DAY),
    notAfter: new Date(Date.now() + days[1] * DAY),
    publicKey: key.publicKey.export({ type: 'spki', format: 'der' }),
    signingKey: await webcrypto.subtle.importKey('pkcs8', signingKey, algorithm, false, ['sign']),
    signingAlgorithm: algorithm,
    extensions: [
      new x509.BasicConstraintsExtension(ca, pathLength, true),
      ...(usage ? [new x509.ExtendedKeyUsageExtension([usage])] : []),
    ],
  });
  return { ...key, name, der: Buffer.from(certificate.rawData), pem: certificate.toString('pem') };
}
