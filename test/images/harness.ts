import { generateKeyPairSync, sign } from 'node:crypto';
import { expect } from 'vitest';
import { OutboundClient } from '../../src/cluster/outbound.ts';
import { liveImagePorts } from '../../src/images/ports.ts';
import { pod, policy, run } from '../classic/harness.ts';

const outbound = new OutboundClient();

/** Live ports that reach nothing but loopback, and have no credentials of the machine's. */
export function portsWith(settings = {}) {
  const send = (request) =>
    new URL(request.url).hostname === '127.0.0.1'
      ? outbound.send(request)
      : Promise.reject(new Error('not a test server'));
  return liveImagePorts({
    send,
    getSecret: () => undefined,
    namespace: 'thyra',
    requestTimeoutMs: 120_000,
    env: { DOCKER_CONFIG: '/nonexistent' },
    ...settings,
  });
}

export function keyPair(type = 'ec', options = { namedCurve: 'P-256' }) {
  const pair = generateKeyPairSync(type, options);
  return { ...pair, pem: pair.publicKey.export({ type: 'spki', format: 'pem' }) };
}

export const base64 = (bytes) => Buffer.from(bytes).toString('base64');

export const simplePayload = (digest, optional) =>
  JSON.stringify({ critical: { image: { 'docker-manifest-digest': digest } }, optional });

export function signImage(registry, image, { privateKey }, { optional, hash = 'sha256', into = image } = {}) {
  const payload = simplePayload(image.digest, optional);
  registry.addLayer(into, 'sig', payload, {
    'dev.cosignproject.cosign/signature': base64(sign(hash, Buffer.from(payload), privateKey)),
  });
}

export function envelopeFor({ digest }, { privateKey }, predicateType, predicate) {
  const payloadType = 'application/vnd.in-toto+json';
  const payload = JSON.stringify({ predicateType, subject: [{ digest: { sha256: digest.slice(7) } }], predicate });
  const signed = `DSSEv1 ${payloadType.length} ${payloadType} ${payload.length} ${payload}`;
  return {
    payloadType,
    payload: base64(payload),
    signatures: [{ sig: base64(sign('sha256', Buffer.from(signed), privateKey)) }],
  };
}

export function attest(registry, image, key, type, predicate) {
  registry.addLayer(image, 'att', JSON.stringify(envelopeFor(image, key, type, predicate)));
}

export const byKey = (key, rest = {}) => ({ keys: { publicKeys: key.pem, rekor: { ignoreTlog: true }, ...rest } });

export const signedBy = (...entries) => ({ attestors: [{ entries }] });

export function verifying(entry, spec, metadata) {
  const verifyImages = [entry].flat().map((each) => ({ imageReferences: ['*'], failureAction: 'Enforce', ...each }));
  return policy({ verifyImages }, spec, metadata);
}

export const podOf = (...images) => pod({ containers: images.map((image, at) => ({ name: `c${at}`, image })) });

/** The first outcome of one entry on one image. */
export async function judge(entry, image, images = portsWith()) {
  const { results } = await run(verifying(entry), podOf(image.tagged), { ports: { images } });
  return results[0].outcome;
}

export const failing = (text) => ({ status: 'fail', message: expect.stringContaining(text) });
