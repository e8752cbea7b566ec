import { createPrivateKey, X509Certificate } from 'node:crypto';
import type { Resource } from '../../kube/resource.ts';
import { valueAt } from '../../values/json.ts';
import type { KeyPair } from './issue.ts';

export function certificatesIn(pem: string): X509Certificate[] {
  return (pem.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? []).map(
    (block) => new X509Certificate(block),
  );
}

/** Finds the certificate of the chain that the key belongs to. It gives undefined if the pair cannot be used. */
export function certificateOf({ cert, key }: KeyPair): X509Certificate | undefined {
  try {
    const privateKey = createPrivateKey(key);
    return certificatesIn(cert).find((certificate) => certificate.checkPrivateKey(privateKey));
  } catch {
    return undefined;
  }
}

export function millisecondsLeft(certificate: X509Certificate): number {
  return Date.parse(certificate.validTo) - Date.now();
}

export function secretField(secret: Resource | undefined, key: string): string {
  return Buffer.from(String(valueAt(secret, ['data', key]) ?? ''), 'base64').toString();
}

export function keyPairIn(secret: Resource | undefined): KeyPair {
  return { cert: secretField(secret, 'tls.crt'), key: secretField(secret, 'tls.key') };
}
