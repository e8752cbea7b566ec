import { X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { decodeCertificate } from '../../src/values/x509.ts';

const read = (name) => readFileSync(new URL(`certificates/${name}.pem`, import.meta.url), 'utf8');

test('decodes a certificate under the names that Go uses', () => {
  const pem = read('authority');
  const known = new X509Certificate(pem);
  const modulus = Buffer.from(known.publicKey.export({ format: 'jwk' }).n, 'base64url').toString('hex');
  expect(decodeCertificate(`some text\n${pem}`)).toMatchObject({
    Version: 3,
    NotAfter: new Date(known.validTo).toISOString().replace('.000', ''),
    PublicKey: { E: 65537, N: String(BigInt(`0x${modulus}`)) },
    Subject: { CommonName: 'example.test', Organization: ['Example'], PostalCode: null },
    DNSNames: ['example.test'],
    IPAddresses: ['10.0.0.1', '::1'],
    URIs: [{ Scheme: 'spiffe', Host: 'example.test:80', Path: '/ns/a' }],
    IsCA: true,
    MaxPathLen: -1,
    KeyUsage: 289,
    ExtKeyUsage: [1, 3, 9],
    ExcludedIPRanges: [{ IP: '10.0.0.0', Mask: '/wAAAA==' }],
    UnhandledCriticalExtensions: [[1, 2, 3, 9]],
    SignatureAlgorithm: 4,
  });
});

test('decodes a request', () => {
  expect(decodeCertificate(read('request'))).toMatchObject({ Version: 0, DNSNames: ['example.test'], URIs: null });
});

test('says what is wrong with anything else', () => {
  const block = (label, body) => `-----BEGIN ${label}-----\n${body}\n-----END ${label}-----`;
  expect(() => decodeCertificate('text')).toThrow('failed to decode PEM block');
  expect(() => decodeCertificate(block('PUBLIC KEY', 'AAAA'))).toThrow('neither contains');
  expect(() => decodeCertificate(block('CERTIFICATE', 'MAUA'))).toThrow('malformed');
  expect(() => decodeCertificate(block('CERTIFICATE', 'A'.repeat(400_000)))).toThrow('limit of 262144 bytes');
  expect(() => decodeCertificate(read('elliptic'))).toThrow('should use rsa');
});
