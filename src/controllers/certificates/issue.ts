import 'reflect-metadata';
import * as x509 from '@peculiar/x509';
import { createPrivateKey, createPublicKey, generateKeyPairSync, webcrypto, type KeyObject } from 'node:crypto';
import { isIP } from 'node:net';

export type KeyPair = { cert: string; key: string };

export interface CertificateRequest {
  readonly commonName: string;
  /** The names and addresses of a server. With none, the certificate is an authority's. */
  readonly hosts: readonly string[];
  readonly milliseconds: number;
  /** If no issuer is given, the certificate signs itself. */
  readonly issuer?: KeyPair;
}

const CLOCK_SKEW_MILLISECONDS = 3_600_000;
const ECDSA = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
// An authority that is taken over from Kyverno has an RSA key.
const RSA = { name: 'RSASSA-PKCS1-v1_5', hash: 'SHA-256' };

export async function issue({ commonName, hosts, milliseconds, issuer }: CertificateRequest): Promise<KeyPair> {
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: ECDSA.namedCurve });
  const signer = issuer ? createPrivateKey(issuer.key) : privateKey;
  const signingAlgorithm = signer.asymmetricKeyType === 'rsa' ? RSA : ECDSA;
  const subject = new x509.Name([{ CN: [commonName] }]);
  const publicKey = publicKeyOf(privateKey);
  const certificate = await x509.X509CertificateGenerator.create({
    subject,
    issuer: issuer ? new x509.X509Certificate(issuer.cert).subjectName : subject,
    notBefore: new Date(Date.now() - CLOCK_SKEW_MILLISECONDS),
    notAfter: new Date(Date.now() + milliseconds),
    publicKey,
    signingAlgorithm,
    signingKey: await webcrypto.subtle.importKey(
      'pkcs8',
      signer.export({ type: 'pkcs8', format: 'der' }),
      signingAlgorithm,
      false,
      ['sign'],
    ),
    extensions: [
      ...(hosts.length === 0 ? authorityExtensions() : serverExtensions(hosts)),
      await x509.SubjectKeyIdentifierExtension.create(publicKey),
    ],
  });
  const key = privateKey.export({ type: 'pkcs8', format: 'pem' }).toString();
  return { cert: `${certificate.toString('pem')}\n`, key };
}

function publicKeyOf(privateKey: KeyObject): x509.PublicKey {
  return new x509.PublicKey(createPublicKey(privateKey).export({ type: 'spki', format: 'der' }));
}

function authorityExtensions(): x509.Extension[] {
  return [
    new x509.BasicConstraintsExtension(true, 0, true),
    new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign | x509.KeyUsageFlags.digitalSignature, true),
  ];
}

function serverExtensions(hosts: readonly string[]): x509.Extension[] {
  return [
    new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
    new x509.SubjectAlternativeNameExtension(hosts.map((value) => ({ type: isIP(value) ? 'ip' : 'dns', value }))),
  ];
}
