import { afterEach, expect, test, vi } from 'vitest';
import { attest, base64, byKey, failing, judge, keyPair, signedBy, signImage, simplePayload } from './harness.ts';
import { startRegistry } from './registry.ts';

const key = keyPair();
const TYPE = 'https://example.com/list';
const attested = { attestations: [{ type: TYPE, ...signedBy(byKey(key)) }] };
const times = (count, value) => Array.from({ length: count }, () => value);
const annotated = (name, text) => (registry, image) =>
  registry.addLayer(image, 'sig', simplePayload(image.digest), { [`dev.sigstore.cosign/${name}`]: text });

afterEach(() => vi.restoreAllMocks());

test.each([
  ['131072 bytes', annotated('bundle', 'x'.repeat(140_000))],
  [
    '16 certificates',
    annotated('certificate', `-----BEGIN CERTIFICATE-----${base64('x')}-----END CERTIFICATE-----`.repeat(17)),
  ],
  ['131072 bytes', (registry, image) => signImage(registry, image, key, { optional: times(70_000, 0) })],
])('a signature past the limit of %s is refused, and spoils no other', async (limit, attach) => {
  const registry = await startRegistry();
  const image = registry.image();
  attach(registry, image);
  expect(await judge(signedBy(byKey(key)), image)).toMatchObject(failing(`limit of ${limit}`));
  signImage(registry, image, key);
  expect(await judge(signedBy(byKey(key)), image)).toMatchObject({ status: 'pass' });
});

test('a manifest of too many layers is refused', async () => {
  const registry = await startRegistry();
  const image = registry.image();
  registry.manifest(image.name, { layers: times(1001, {}) }, `${image.digest.replace(':', '-')}.sig`);
  expect(await judge(signedBy(byKey(key)), image)).toMatchObject(failing('limit of 1000 layers'));
});

test('a large attestation is read in slices, and one of too many values is refused', async () => {
  const registry = await startRegistry();
  const [large, dense] = [registry.image('large'), registry.image('dense')];
  attest(registry, large, key, TYPE, { list: times(400_000, 'item') });
  attest(registry, dense, key, TYPE, { list: times(1_000_001, 0) });
  const parse = vi.spyOn(JSON, 'parse');
  expect(await judge(attested, large)).toMatchObject({ status: 'pass' });
  const containers = parse.mock.calls.map(([text]) => text).filter((text) => !text.startsWith('"'));
  expect(Math.max(...containers.map(({ length }) => length))).toBeLessThan(100_000);
  expect(await judge(attested, dense)).toMatchObject(failing('limit of 1000000 values'));
});
