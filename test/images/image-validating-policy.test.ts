import { expect, test } from 'vitest';
import { compileGlob } from '../../src/rules/cel/images/glob.ts';
import { conditions, deployment, exception, on, policy, run } from '../cel-kinds/harness.ts';
import { certify } from './certificates.ts';
import { attest, failing, keyPair, podOf, portsWith, signImage } from './harness.ts';
import { jws, SIGNATURE } from './notary-envelopes.ts';
import { startRegistry } from './registry.ts';

const KIND = 'ImageValidatingPolicy';
const [alice, bob] = [keyPair(), keyPair()];
const cosign = (name, key) => ({ name, cosign: { key, ctlog: { insecureIgnoreTlog: true } } });
const ATTESTORS = [cosign('alice', { data: alice.pem }), cosign('bob', { data: bob.pem })];
const SIGNED = 'images.containers.all(i, verifyImageSignatures(i, [attestors.alice]) > 0)';

function checking(expressions, spec = {}, kind = KIND) {
  const validations = [expressions].flat().map((expression) => ({ expression, message: 'refused' }));
  return policy(kind, { matchConstraints: on('pods'), attestors: ATTESTORS, validations, ...spec });
}

async function setUp() {
  const registry = await startRegistry();
  const [image, unsigned] = [registry.image(), registry.image('unsigned')];
  signImage(registry, image, alice);
  const ports = { images: portsWith() };
  return { registry, image, unsigned, judge: (policies, object, rest) => run(policies, object, { ports, ...rest }) };
}

test('pins and verifies the images of Pods and controllers, with one result', async () => {
  const { image, unsigned, judge } = await setUp();
  const { statuses, patched } = await judge(checking(SIGNED), deployment(podOf(image.tagged).spec));
  expect(statuses).toEqual(['pass']);
  expect(patched.spec.template.spec.containers[0].image).toBe(`${image.tagged}@${image.digest}`);
  expect((await judge(checking(SIGNED), podOf(image.tagged, unsigned.tagged))).outcomes).toMatchObject([
    failing('refused'),
  ]);
  const unpinning = checking(SIGNED, { validationConfigurations: { mutateDigest: false } });
  expect((await judge(unpinning, podOf(image.tagged))).outcome).toMatchObject(failing('does not have a digest'));
});

test('counts signers, and computes keys and reads image data', async () => {
  const { image, judge } = await setUp();
  const spec = {
    variables: [{ name: 'key', expression: JSON.stringify(alice.pem) }],
    attestors: [...ATTESTORS, cosign('computed', { expression: 'variables.key' })],
  };
  const expressions = [
    'verifyImageSignatures(images.containers[0], [attestors.alice, attestors.bob, attestors.computed]) == 2',
    `getImageData('${image.tagged}').config.name == 'app' && image.GetMetadata('${image.tagged}').digest == '${image.digest}'`,
  ];
  expect((await judge(checking(expressions, spec), podOf(image.tagged))).outcome).toMatchObject({ status: 'pass' });
});

test('selects images by glob or expression, and leaves alone what a condition or exception excludes', async () => {
  const { image, unsigned, judge } = await setUp();
  for (const selector of [{ glob: '*/{app,web}[:@]*' }, { expression: "ref.contains('/app')" }]) {
    const { statuses, patched } = await judge(
      checking(SIGNED, { matchImageReferences: [selector] }),
      podOf(image.tagged, unsigned.tagged),
    );
    expect([statuses, ...patched.spec.containers.map((one) => one.image)]).toEqual([
      ['pass'],
      `${image.tagged}@${image.digest}`,
      unsigned.tagged,
    ]);
  }
  const object = podOf(unsigned.tagged);
  expect(await judge(checking(SIGNED, { matchConditions: conditions('false') }), object)).toMatchObject({
    statuses: [],
    patched: object,
  });
  expect(await judge([checking(SIGNED), exception(KIND, {})], object)).toMatchObject({
    statuses: ['skip'],
    patched: object,
  });
  const short = checking('size(images.containers) == 0', {
    matchImageReferences: [{ glob: 'docker.io/*' }],
    validationConfigurations: { mutateDigest: false },
  });
  expect((await judge(short, podOf('nginx'))).statuses).toEqual(['fail']);
});

test('gives only a payload that was verified', async () => {
  const { registry, image, judge } = await setUp();
  attest(registry, image, alice, 'https://cyclonedx.org/bom', { format: 'cdx' });
  const spec = { attestations: [{ name: 'sbom', intoto: { type: 'cyclonedx' } }] };
  const read = "extractPayload(images.containers[0], attestations.sbom).predicate.format == 'cdx'";
  const verify = (name) =>
    `verifyAttestationSignatures(images.containers[0], attestations.sbom, [attestors.${name}]) >= 0`;
  const outcome = async (...expressions) => (await judge(checking(expressions, spec), podOf(image.tagged))).outcome;
  expect(await outcome(verify('alice'), read)).toMatchObject({ status: 'pass' });
  expect((await outcome(read)).message).toContain('has not been verified');
  expect((await outcome(verify('bob'), read)).message).toContain('has not been verified');
});

test.each([
  ['https://cosign.sigstore.dev/attestation/vuln/v1', (time) => ({ metadata: { scanFinishedOn: time } })],
  ['https://cyclonedx.org/bom', (time) => ({ metadata: { timestamp: time } })],
  ['https://example.com/scan', (time) => ({ timestamp: time })],
])('an old %s that is attached last is not taken for the newest', async (type, dated) => {
  const { registry, image, judge } = await setUp();
  attest(registry, image, alice, type, { week: 2, ...dated('2026-01-12T00:00:00Z') });
  attest(registry, image, alice, type, { week: 1, ...dated('2026-01-05T00:00:00Z') });
  attest(registry, image, alice, type, { week: 0 });
  attest(registry, image, bob, type, { week: 1, ...dated('2026-01-05T00:00:00Z') });
  const checked = checking(
    [
      'verifyAttestationSignatures(images.containers[0], attestations.scan, [attestors.bob, attestors.alice]) == 2',
      'extractPayload(images.containers[0], attestations.scan).predicate.week == 2',
    ],
    { attestations: [{ name: 'scan', intoto: { type } }] },
  );
  expect((await judge(checked, podOf(image.tagged))).outcome).toMatchObject({ status: 'pass' });
});

test('a policy with no attestors reads the newest referrer, however the registry lists them', async () => {
  const { registry, image, judge } = await setUp();
  for (const week of [2, 3, 1]) {
    const created = { 'org.opencontainers.image.created': `2026-01-${week}0T00:00:00Z` };
    registry.attach(image, 'scan', 'application/json', JSON.stringify({ week }), image.digest, created);
  }
  const checked = checking('extractPayload(images.containers[0], attestations.scan).week == 3', {
    attestors: [],
    attestations: [{ name: 'scan', referrer: { type: 'scan' } }],
    validationConfigurations: { required: false },
  });
  expect((await judge(checked, podOf(image.tagged))).outcome).toMatchObject({ status: 'pass' });
});

test('verifies Notary referrers, in JSON mode too', async () => {
  const { registry, image, judge } = await setUp();
  const signer = await certify('signer');
  const sbom = registry.attach(image, 'sbom', 'application/json', '{"format":"cdx"}');
  const spec = {
    evaluation: { mode: 'JSON' },
    images: [{ name: 'used', expression: '[object.image]' }],
    attestors: [{ name: 'notary', notary: { certs: { value: signer.pem } } }],
    attestations: [{ name: 'sbom', referrer: { type: 'sbom' } }],
    validationConfigurations: { required: false },
  };
  const verify = 'verifyAttestationSignatures(images.used[0], attestations.sbom, [attestors.notary]) >= 0';
  const read = "extractPayload(images.used[0], attestations.sbom).format == 'cdx'";
  const payload = { mode: 'JSON', value: { image: image.pinned } };
  const status = async (...expressions) => (await judge(checking(expressions, spec), {}, { payload })).outcome.status;
  expect([await status(read), await status(verify, read)]).toEqual(['error', 'error']);
  registry.attach(sbom, SIGNATURE, ...(await jws(sbom, [signer])));
  expect(await status(verify, read)).toBe('pass');
});

test("required is met by any policy of the request, but not by a tenant's", async () => {
  const { image, unsigned, judge } = await setUp();
  const catchAll = { ...checking('true'), metadata: { name: 'a' } };
  expect((await judge([catchAll, checking(SIGNED)], podOf(image.tagged))).statuses).toEqual(['pass', 'pass']);
  expect((await judge([catchAll, checking(SIGNED)], podOf(unsigned.tagged))).outcome).toMatchObject(
    failing('failed signature'),
  );
  const withTenant = await judge([catchAll, checking(SIGNED, {}, `Namespaced${KIND}`)], podOf(image.tagged));
  expect(withTenant.outcomes).toMatchObject([failing('no policy performed'), { status: 'pass' }]);
});

test('an outage is an error in both phases, and a missing image a failure', async () => {
  const { registry, image, judge } = await setUp();
  expect((await judge(checking(SIGNED), podOf(`${registry.host}/absent`))).outcomes).toMatchObject([
    failing('manifest unknown'),
  ]);
  registry.intercept = (_, response) => response.writeHead(501).end();
  expect((await judge(checking(SIGNED), podOf(image.tagged))).statuses).toEqual(['error', 'error']);
});

test.each([
  ['must be awskms://', { key: { kms: 'awskms://alias/a' } }],
  ['may not read a file', { key: { data: alice.pem }, tuf: { root: { path: '/etc/root.json' } } }],
  ['an identity is required', { keyless: { identities: [] } }],
  ['one of key, keyless, certificate', {}],
])('a policy is invalid: %s', async (message, signer) => {
  await expect(run(checking('true', { attestors: [{ name: 'a', cosign: signer }] }), podOf('app'))).rejects.toThrow(
    message,
  );
});

test.each([
  ['ghcr.io/*', 'ghcr.io/a/b:1', true],
  ['ghcr.io/*', 'ghcrxio/a', false],
  ['app:v[0-9]?', 'app:v12', true],
  ['app:v[!0-9]', 'app:v1', false],
  [String.raw`a\*{b,{c,d}}`, 'a*d', true],
  ['app', 'app2', false],
])('the glob %s matches %s: %s', (glob, text, expected) => {
  expect(compileGlob(glob)(text)).toBe(expected);
});

test('an image that is selected by its tag is still verified once it is pinned', async () => {
  const { image, unsigned, judge } = await setUp();
  for (const reference of [{ glob: '*:v1' }, { expression: "ref.endsWith(':v1')" }]) {
    const byTag = checking(SIGNED, { matchImageReferences: [reference] });
    expect((await judge(byTag, podOf(image.tagged))).statuses).toEqual(['pass']);
    expect((await judge(byTag, podOf(unsigned.tagged))).outcomes).toMatchObject([failing('refused')]);
  }
});

test('an image that is selected by its short name is still verified once it is pinned', async () => {
  const digest = `sha256:${'a'.repeat(64)}`;
  const signatures = { resolve: () => ({ digest }), verify: () => ({ refused: 'no signatures found' }) };
  for (const [reference, image, cause] of [
    [{ glob: 'shop/app' }, `docker.io/shop/app:latest@${digest}`, 'refused'],
    [{ expression: "ref.startsWith('shop/')" }, `shop/app@${digest}`, 'refused'],
    [{ expression: "ref == 'shop/app'" }, 'shop/app', 'does not have a digest'],
  ]) {
    const short = checking(SIGNED, { matchImageReferences: [reference] });
    const { outcomes, patched } = await run(short, podOf('shop/app'), { ports: { images: { signatures } } });
    expect(outcomes).toMatchObject([failing(cause)]);
    expect(patched.spec.containers[0].image).toBe(image);
  }
});

test('an attestation with an empty type, which any signature would satisfy, is invalid', async () => {
  const untyped = checking('true', { attestations: [{ name: 'scan', intoto: { type: '' } }] });
  await expect(run(untyped, podOf('app'))).rejects.toThrow('an attestation needs a type');
});
