import { expect, onTestFinished, test, vi } from 'vitest';
import { decide } from '../../src/engine/decision.ts';
import { evaluate } from '../../src/engine/evaluate.ts';
import { noPorts } from '../../src/runtime/no-ports.ts';
import { metered } from '../../src/values/meter.ts';
import { admissionOf, compiled, outcomes, pod, policy, run, statuses } from '../classic/harness.ts';
import {
  attest,
  base64,
  byKey,
  failing,
  judge,
  keyPair,
  podOf,
  portsWith,
  signedBy,
  signImage,
  verifying,
} from './harness.ts';
import { startRegistry } from './registry.ts';

const [alice, bob, carol] = [keyPair(), keyPair(), keyPair()];
const ANNOTATION = 'kyverno.io/verify-images';
const SCAN = 'https://example.test/scan';

async function signedImage(...keys) {
  const registry = await startRegistry();
  const image = registry.image();
  for (const key of keys) signImage(registry, image, key);
  return { registry, image, ports: { images: portsWith() } };
}

test('pins the verified digest, and writes the annotation afresh', async () => {
  const { image, ports } = await signedImage(alice);
  const object = pod(podOf(image.tagged).spec, { annotations: { [ANNOTATION]: '{"evil:1":"pass"}' } });
  const evaluation = await run(verifying(signedBy(byKey(alice))), object, { ports });
  expect(outcomes(evaluation).map(({ message }) => message)).toEqual([
    `verified image signatures for ${image.tagged}`,
    'image verified',
  ]);
  expect(evaluation.patched.spec.containers[0].image).toBe(`${image.tagged}@${image.digest}`);
  expect(JSON.parse(evaluation.patched.metadata.annotations[ANNOTATION])).toEqual({ [image.pinned]: 'pass' });
});

test('many images give one changed resource, and a host can interrupt their lookups', () => {
  const digest = `sha256:${'a'.repeat(64)}`;
  const images = Array.from({ length: 300 }, (_, at) => `registry.test/app-${at}`);
  const signatures = { resolve: () => ({ digest }), verify: () => ({ statements: [] }) };
  const set = compiled(verifying(signedBy(byKey(alice))));
  const admission = admissionOf(pod({ containers: images.map((image, at) => ({ name: `c${at}`, image })) }));
  const check = vi.fn();
  const evaluation = metered(check, () =>
    evaluate(set, { admission, phases: ['verifyImages'] }, { ...noPorts, images: { signatures } }),
  );
  expect(check.mock.calls.length).toBeGreaterThan(images.length / 10);
  expect(outcomes(evaluation).filter(({ patched }) => patched)).toHaveLength(1);
  const { spec, metadata } = evaluation.patched;
  expect(spec.containers.map(({ image }) => image)).toEqual(images.map((image) => `${image}:latest@${digest}`));
  expect(Object.entries(JSON.parse(metadata.annotations[ANNOTATION]))).toEqual(
    images
      .map((image) => `${image}@${digest}`)
      .sort()
      .map((image) => [image, 'pass']),
  );
});

test('a forged annotation skips nothing, in either phase or on an update', async () => {
  const { image, ports } = await signedImage(bob);
  const forged = pod(podOf(image.pinned).spec, {
    annotations: { [ANNOTATION]: JSON.stringify({ [image.pinned]: 'pass' }) },
  });
  const admission = { operation: 'UPDATE', oldObject: forged };
  for (const phase of ['verifyImages', 'validate']) {
    const evaluation = await run(verifying(signedBy(byKey(alice))), forged, {
      ports,
      admission,
      request: { phases: [phase] },
    });
    expect(statuses(evaluation)).toEqual(['fail']);
  }
});

test('a tag that moves during verification cannot change what is pinned', async () => {
  const { registry, image, ports } = await signedImage(alice);
  registry.intercept = ({ url }) => void (url.endsWith('.sig') && registry.image('app', { other: true }));
  const { patched } = await run(verifying(signedBy(byKey(alice))), podOf(image.tagged), { ports });
  expect(patched.spec.containers[0].image).toBe(`${image.tagged}@${image.digest}`);
  expect(await judge(signedBy(byKey(alice)), image, ports.images)).toMatchObject(failing('no signatures found'));
});

test('Enforce denies with the image and the cause, and Audit admits without pinning', async () => {
  const { image, ports } = await signedImage(bob);
  const object = podOf(image.tagged);
  const decision = async (failureAction) =>
    decide(await run(verifying({ ...signedBy(byKey(alice)), failureAction }), object, { ports }), admissionOf(object));
  expect((await decision('Enforce')).message.replaceAll(/\s+/g, ' ')).toContain(
    `${image.tagged}: .attestors[0].entries[0].keys: no matching signatures: invalid signature`,
  );
  const audit = await decision('Audit');
  expect(audit).toMatchObject({ allowed: true, patch: [{ path: '/metadata/annotations' }] });
  expect(audit.warnings[0]).toContain('failed to verify image');
});

test('counts attestors, nested sets and several keys in one field', async () => {
  const { image } = await signedImage(alice, bob);
  const status = async (set) => (await judge({ attestors: [set] }, image)).status;
  const both = { pem: alice.pem + carol.pem };
  expect(await status({ entries: [byKey(alice), byKey(carol)] })).toBe('fail');
  expect(await status({ count: 2, entries: [byKey(carol), byKey(alice), byKey(bob)] })).toBe('pass');
  expect(
    await status({ entries: [byKey(alice), { attestor: { count: 1, entries: [byKey(carol), byKey(bob)] } }] }),
  ).toBe('pass');
  expect(await status({ entries: [byKey(both)] })).toBe('fail');
  expect(await status({ count: 1, entries: [byKey(both)] })).toBe('pass');
});

test('verifies RSA, Ed25519 and other hashes, annotations and a separate repository', async () => {
  const { registry, image } = await signedImage();
  const [rsa, edwards] = [keyPair('rsa', { modulusLength: 2048 }), keyPair('ed25519', {})];
  const into = { ...image, name: 'signatures' };
  signImage(registry, image, rsa, { hash: 'sha512', into, optional: { stage: 'prod' } });
  signImage(registry, image, edwards, { hash: null });
  const entry = { ...byKey(rsa), signatureAlgorithm: 'sha512', repository: `${registry.host}/signatures` };
  expect((await judge(signedBy(byKey(edwards), { ...entry, annotations: { stage: 'prod' } }), image)).status).toBe(
    'pass',
  );
  expect(await judge(signedBy({ ...entry, annotations: { stage: 'dev' } }), image)).toMatchObject(
    failing('annotations mismatch'),
  );
  expect(await judge(signedBy({ ...entry, signatureAlgorithm: 'sha256' }), image)).toMatchObject(
    failing('invalid signature'),
  );
});

test('reads a key from a Secret, and a namespaced policy only from its own', async () => {
  const { image, ports } = await signedImage(alice);
  ports.getResource = async () => ({ data: { 'cosign.pub': base64(alice.pem) } });
  const entry = signedBy({ keys: { secret: { namespace: 'vault', name: 'key' }, rekor: { ignoreTlog: true } } });
  expect(statuses(await run(verifying(entry), podOf(image.tagged), { ports }))).toEqual(['pass', 'pass']);
  const confined = await run(verifying(entry, {}, { namespace: 'shop' }), podOf(image.tagged), { ports });
  expect(outcomes(confined)[0].message).toContain('may not reach into namespace vault');
});

test('a variable that gives no text does not widen an attestor', async () => {
  const { image } = await signedImage(alice);
  const outcome = await judge(
    signedBy({ keyless: { subject: "{{ request.object.metadata.labels.owner || '' }}" } }),
    image,
  );
  expect(outcome).toMatchObject({ status: 'error', message: expect.stringContaining('gives no text') });
});

test('holds every attestation of the type to the conditions', async () => {
  const { registry, image } = await signedImage();
  const demanding = (key) => ({
    attestations: [
      {
        type: SCAN,
        ...signedBy(byKey(alice)),
        conditions: [{ all: [{ key, operator: 'Equals', value: 0, message: 'too many' }] }],
      },
    ],
  });
  expect(await judge(demanding('{{ critical }}'), image)).toMatchObject(failing('no attestations found'));
  attest(registry, image, alice, SCAN, { critical: 0, request: { object: { kind: 0 } } });
  attest(registry, image, bob, SCAN, { critical: 9 });
  attest(registry, image, alice, 'https://example.test/other', { critical: 9 });
  expect((await judge(demanding('{{ critical }}'), image)).status).toBe('pass');
  expect((await judge(demanding('{{ absent }}'), image)).status).toBe('fail');
  expect((await judge(demanding('{{ request.object.kind }}'), image)).status).toBe('fail');
  attest(registry, image, alice, SCAN, { critical: 2 });
  expect(await judge(demanding('{{ critical }}'), image)).toMatchObject(failing(`predicate ${SCAN}: too many`));
});

test('validate compares the newest of each named attestation', async () => {
  const { registry, image } = await signedImage();
  attest(registry, image, alice, SCAN, { found: ['a', 'b'], timestamp: '2026-01-12T00:00:00Z' });
  attest(registry, image, alice, SCAN, { found: ['a'], timestamp: '2026-01-05T00:00:00Z' });
  attest(registry, image, alice, 'vex', { excused: ['a'] });
  const attestations = [
    { name: 'scan', type: SCAN, ...signedBy(byKey(alice)) },
    { name: 'vex', type: 'vex', ...signedBy(byKey(alice)) },
  ];
  const entry = (operator) => ({
    attestations,
    validate: {
      message: 'not excused',
      deny: { conditions: { any: [{ key: '{{ scan.found }}', operator, value: '{{ vex.excused }}' }] } },
    },
  });
  expect(await judge(entry('AnyNotIn'), image)).toMatchObject(
    failing('validation in verifyImages failed: not excused'),
  );
  expect((await judge(entry('AllIn'), image)).status).toBe('pass');
});

test('skips, pins alone, demands a digest and requires a signer as it is told', async () => {
  const { image, ports } = await signedImage();
  const messages = async (entry) =>
    outcomes(await run(verifying(entry), podOf(image.tagged), { ports })).map(({ message }) => message);
  expect(await messages({ required: false })).toEqual(['mutated image digest', 'image verified']);
  expect(await messages({ required: false, mutateDigest: false })).toEqual([`missing digest for ${image.tagged}`]);
  expect(await messages({ mutateDigest: false, verifyDigest: false })).toEqual([`unverified image ${image.tagged}`]);
  expect(await messages({ ...signedBy(byKey(alice)), imageReferences: ['elsewhere/*'] })).toEqual([]);
  expect((await messages({ ...signedBy(byKey(alice)), skipImageReferences: ['*/app*'] }))[1]).toBe(
    `image skipped, skipped images: ${image.pinned}`,
  );
});

test('finds and pins the images of controllers and custom resources', async () => {
  const { image, ports } = await signedImage(alice);
  const deployment = {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { name: 'web' },
    spec: { template: podOf(image.tagged) },
  };
  const { patched } = await run(verifying(signedBy(byKey(alice))), deployment, { ports });
  expect(patched.spec.template.spec.containers[0].image).toContain(image.digest);

  const custom = policy({
    match: { any: [{ resources: { kinds: ['Disk'] } }] },
    imageExtractors: { Disk: [{ path: '/spec/url', jmesPath: "trim_prefix(@, 'docker://')" }] },
    verifyImages: [{ imageReferences: ['*'], ...signedBy(byKey(alice)) }],
  });
  const disk = {
    apiVersion: 'example.test/v1',
    kind: 'Disk',
    metadata: { name: 'd' },
    spec: { url: `docker://${image.tagged}` },
  };
  expect((await run(custom, disk, { ports })).patched.spec.url).toBe(`docker://${image.tagged}@${image.digest}`);
});

test('verifies the images of a Pod side by side', async () => {
  const { registry, image, ports } = await signedImage(alice);
  const other = registry.image('other');
  signImage(registry, other, alice);
  const held = [];
  // Neither signature is served until both have been asked for.
  registry.intercept = ({ method, url }, response) => {
    if (method === 'HEAD') return false;
    if (url.endsWith('.sig') && held.push(() => response.end(registry.content.get(url))) === 2)
      held.forEach((answer) => answer());
    return url.endsWith('.sig');
  };
  expect(statuses(await run(verifying(signedBy(byKey(alice))), podOf(image.tagged, other.tagged), { ports }))).toEqual([
    'pass',
    'pass',
    'pass',
  ]);
});

test('100 concurrent Pods cause one verification, and a cached digest no request', async () => {
  const { registry, image, ports } = await signedImage(alice);
  const either = compiled(verifying({ attestors: [{ count: 1, entries: [byKey(bob), byKey(alice)] }] }));
  const admit = (name) => evaluate(either, { admission: admissionOf(podOf(name)) }, { ...noPorts, ...ports });
  const evaluations = await Promise.all(Array.from({ length: 100 }, () => admit(image.tagged)));
  expect(evaluations.flatMap(statuses)).toEqual(Array(200).fill('pass'));
  expect(registry.requests.map((url) => url.replace(/sha256[:-]\w+/, 'D'))).toEqual([
    'HEAD /v2/app/manifests/v1',
    'HEAD /v2/app/manifests/D.sig',
    'GET /v2/app/manifests/D.sig',
    'GET /v2/app/blobs/D',
  ]);
  const cached = admit(image.pinned);
  expect(cached).not.toBeInstanceOf(Promise);
  expect(statuses(cached)).toEqual(['pass', 'pass']);
  expect(registry.requests).toHaveLength(4);
});

test('the cache is by signer, holds no refusal, and can be bypassed or expire', async () => {
  const { registry, image, ports } = await signedImage(alice);
  const status = async (entry, images = ports.images) => (await judge(entry, image, images)).status;
  const brief = portsWith({ cacheMs: 1 });
  expect([await status(signedBy(byKey(alice))), await status(signedBy(byKey(alice)), brief)]).toEqual(['pass', 'pass']);
  expect(await status(signedBy(byKey(bob)))).toBe('fail');
  registry.content.delete(`/v2/app/manifests/${image.digest.replace(':', '-')}.sig`);
  signImage(registry, image, bob);
  expect(await status(signedBy(byKey(bob)))).toBe('pass');
  expect(await status(signedBy(byKey(alice)))).toBe('pass');
  expect(await status({ ...signedBy(byKey(alice)), useCache: false })).toBe('fail');
  await expect.poll(() => status(signedBy(byKey(alice)), brief), { timeout: 20_000 }).toBe('fail');
});

test('a deleted signature stops counting within a minute, and a registry that is down denies nothing', async () => {
  const { registry, image, ports } = await signedImage(alice);
  const admit = async () => statuses(await run(verifying(signedBy(byKey(alice))), podOf(image.pinned), { ports }))[0];
  const afterAMinute = () => {
    vi.setSystemTime(Date.now() + 60_000);
    registry.requests.length = 0;
    return Promise.all([admit(), admit()]);
  };
  onTestFinished(() => vi.useRealTimers());
  expect(await admit()).toBe('pass');
  expect(await afterAMinute()).toEqual(['pass', 'pass']);
  expect(registry.requests).toEqual([expect.stringMatching(/^HEAD .*\.sig$/)]);
  registry.intercept = (_, response) => response.writeHead(505).end();
  expect(await afterAMinute()).toEqual(['pass', 'pass']);
  registry.intercept = undefined;
  registry.content.delete(`/v2/app/manifests/${image.digest.replace(':', '-')}.sig`);
  expect(await afterAMinute()).toEqual(['fail', 'fail']);
  expect(await admit()).toBe('fail');
});

test.each([
  ['must be awskms://[ENDPOINT]/KEY', signedBy({ keys: { kms: 'awskms://alias/a' } })],
  ['must be gcpkms://projects/', signedBy({ keys: { publicKeys: 'gcpkms://projects/a' } })],
  ['must be azurekms://VAULT.vault.azure.net', signedBy({ keys: { kms: 'azurekms://vault.example.test/a' } })],
  ['exactly one of publicKeys, kms and secret', signedBy(byKey(alice, { kms: 'hashivault://a' }))],
  ['a key must be a PEM', signedBy({ keys: { publicKeys: '/etc/key.pub' } })],
  ['only one of keys', signedBy({ ...byKey(alice), keyless: { subject: 'a' } })],
  ['only certificates', { type: 'Notary', ...signedBy(byKey(alice)) }],
  [
    'no transparency log',
    { type: 'Notary', ...signedBy({ certificates: { cert: 'x', rekor: { url: 'https://log.test' } } }) },
  ],
  ['not a Fulcio certificate extension', signedBy({ keyless: { additionalExtensions: { workflow: 'a' } } })],
  ['subject is not enforced', { key: alice.pem, subject: 'a' }],
  ['count cannot exceed', { attestors: [{ count: 2, entries: [byKey(alice)] }] }],
  ['an entry is required', { attestors: [{ entries: [] }] }],
  ['needs a type', { attestations: [signedBy(byKey(alice))] }],
])('a policy is invalid: %s', (message, entry) => {
  expect(() => compiled(verifying(entry))).toThrow(message);
});
