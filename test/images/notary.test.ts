import { createHash, X509Certificate } from 'node:crypto';
import { ASN1Obj } from '@sigstore/core';
import { initializeTSA } from '@sigstore/mock';
import { describe, expect, test } from 'vitest';
import { certify, lastWeek } from './certificates.ts';
import { failing, judge, keyPair, signedBy } from './harness.ts';
import { cose, jws, SIGNATURE } from './notary-envelopes.ts';
import { digestOf, startRegistry } from './registry.ts';

const root = await certify('root', { ca: true, days: [-9, 9] });
const leaf = await certify('leaf', { issuer: root, usage: '1.3.6.1.5.5.7.3.3' });
const rsa = await certify('rsa', { issuer: root, key: keyPair('rsa', { modulusLength: 2048 }) });
const stranger = await certify('stranger');
const TRUSTED = { certificates: { cert: root.pem } };

describe.each([
  ['JWS', jws, true],
  ['COSE', cose, false],
])('Notary %s', (_, envelope, referrersApi) => {
  async function verdict(chain, options = {}, attestor = TRUSTED) {
    const registry = await startRegistry({ referrersApi });
    const image = registry.image();
    registry.attach(image, SIGNATURE, ...(await envelope(options.target ?? image, chain, options)));
    return judge({ type: 'Notary', ...signedBy(attestor) }, image);
  }

  test('accepts ECDSA and RSA under a trusted root, and a trusted self-signed certificate', async () => {
    expect(await verdict([leaf, root])).toMatchObject({ status: 'pass' });
    expect(await verdict([rsa, root])).toMatchObject({ status: 'pass' });
    expect(await verdict([stranger], {}, { certificates: { cert: stranger.pem } })).toMatchObject({ status: 'pass' });
  });

  test('refuses another signer, another key and another artifact', async () => {
    expect(await verdict([stranger, root])).toMatchObject(failing('unknown authority'));
    expect(await verdict([{ ...stranger, der: leaf.der }, root])).toMatchObject(failing('invalid signature'));
    expect(await verdict([{ ...stranger, der: rsa.der }, root])).toMatchObject(failing('does not fit the key'));
    expect(await verdict([leaf, root], { target: { digest: digestOf('x') } })).toMatchObject(
      failing('another artifact'),
    );
  });

  test('enforces expiry, critical headers, the scheme and metadata', async () => {
    const expiring = (milliseconds) => ({ headers: { 'io.cncf.notary.expiry': new Date(Date.now() + milliseconds) } });
    expect((await verdict([leaf], expiring(3600_000))).status).toBe('pass');
    expect(await verdict([leaf], expiring(-5000))).toMatchObject(failing('signature has expired'));
    expect(await verdict([leaf], { headers: { 'io.cncf.notary.verificationPlugin': 'p' } })).toMatchObject(
      failing('critical headers'),
    );
    const headers = { 'io.cncf.notary.signingScheme': 'notary.x509.signingAuthority' };
    expect(await verdict([leaf], { headers })).toMatchObject(failing('signing scheme'));
    const wanting = { ...TRUSTED, annotations: { stage: 'prod' } };
    expect((await verdict([leaf], { annotations: { stage: 'prod' } }, wanting)).status).toBe('pass');
    expect(await verdict([leaf], {}, wanting)).toMatchObject(failing('annotations mismatch'));
  });

  test('an expired certificate passes only with a trusted timestamp from its lifetime', async () => {
    const expired = await certify('old', { issuer: root, days: [-3, -1] });
    const signedAt = new Date(Date.now() - 2 * 86_400_000);
    // DER writes this fraction with one digit.
    signedAt.setMilliseconds(500);
    const tsa = await lastWeek(() => initializeTSA(keyPair(), signedAt));
    const stamp = async (signature) => {
      const artifactHash = createHash('sha256').update(signature).digest();
      const response = await tsa.timestamp({
        artifactHash,
        hashAlgorithmOID: '2.16.840.1.101.3.4.2.1',
        nonce: 1,
        policyOID: '1.2.3',
        certReq: true,
      });
      return ASN1Obj.parseBuffer(Buffer.from(response)).subs[1].toDER();
    };
    const dated = {
      certificates: { cert: root.pem, ctlog: { tsaCertChain: new X509Certificate(tsa.rootCertificate).toString() } },
    };
    expect(await verdict([expired], { stamp })).toMatchObject(failing('has expired'));
    expect(await verdict([expired], { stamp }, dated)).toMatchObject({ status: 'pass' });
    expect((await verdict([expired], { stamp: () => stamp('other') }, dated)).status).toBe('fail');
    expect(await verdict([leaf], {}, dated)).toMatchObject(failing('no timestamp'));
  });
});

test('an attestation is a signed referrer of this image', async () => {
  const registry = await startRegistry();
  const image = registry.image();
  const conditions = [{ all: [{ key: '{{ format }}', operator: 'Equals', value: 'cdx' }] }];
  const entry = { type: 'Notary', attestations: [{ type: 'sbom', ...signedBy(TRUSTED), conditions }] };
  const attach = (subject) => registry.attach(image, 'sbom', 'application/json', '{"format":"cdx"}', subject);
  const sign = async (referrer) => registry.attach(referrer, SIGNATURE, ...(await jws(referrer, [leaf])));
  await sign(attach(digestOf('another image')));
  expect(await judge(entry, image)).toMatchObject(failing('for another image'));
  const own = attach();
  expect(await judge(entry, image)).toMatchObject(failing('no signatures found'));
  await sign(own);
  expect((await judge(entry, image)).status).toBe('pass');
});

test('follows the pages of a list of referrers', async () => {
  const registry = await startRegistry();
  const image = registry.image();
  registry.attach(image, SIGNATURE, ...(await jws(image, [leaf])));
  const path = `/v2/app/referrers/${image.digest}`;
  registry.content.set(`${path}?page=2`, registry.content.get(path));
  registry.intercept = ({ url }, response) =>
    url === path && response.writeHead(200, { link: `<${path}?page=2>; rel="next"` }).end('{}');
  expect((await judge({ type: 'Notary', ...signedBy(TRUSTED) }, image)).status).toBe('pass');
});
