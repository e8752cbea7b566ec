import { readdirSync, readFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { createSecureContext, rootCertificates, type SecureContext } from 'node:tls';
import { takeTurn } from '../pacing/pause.ts';

/** Debian, Red Hat and Alpine keep their bundles here. Kyverno's chart mounts a private bundle at the first. */
const SYSTEM_BUNDLES = ['/etc/ssl/certs/ca-certificates.crt', '/etc/pki/tls/certs/ca-bundle.crt', '/etc/ssl/cert.pem'];
const SYSTEM_FOLDER = '/etc/ssl/certs';
const CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;

/** Gives the authorities that Node trusts, together with those that a Go program would trust on this machine. */
export function trustedAuthorities(env: NodeJS.ProcessEnv = process.env): string[] {
  const files = [
    ...(env.NODE_EXTRA_CA_CERTS ? [env.NODE_EXTRA_CA_CERTS] : []),
    ...(env.SSL_CERT_FILE ? [env.SSL_CERT_FILE] : SYSTEM_BUNDLES),
    ...(env.SSL_CERT_DIR || SYSTEM_FOLDER)
      .split(delimiter)
      .flatMap((folder) => ifReadable(() => readdirSync(folder).map((name) => join(folder, name)))),
  ];
  const found = files.flatMap((file) => ifReadable(() => readFileSync(file, 'latin1').match(CERTIFICATE) ?? []));
  // Most certificates are in several of these places, and OpenSSL is slow to parse each copy.
  return [...new Map([...rootCertificates, ...found].map((pem) => [pem.replace(/\s/g, ''), pem])).values()];
}

/** To parse all the authorities takes up to a tenth of a second, so they are added one at a time. */
export async function systemTrust(): Promise<SecureContext> {
  await takeTurn();
  const [first, ...others] = trustedAuthorities();
  const trust = createSecureContext({ ca: first });
  for (const pem of others) await takeTurn().then(() => trust.context.addCACert(pem));
  return trust;
}

/** Like Go, this passes over a location that is missing. */
function ifReadable(read: () => string[]): string[] {
  try {
    return read();
  } catch {
    return [];
  }
}
