import { afterAll, beforeAll, expect, test } from 'vitest';
import { pod, policy } from '../../classic/harness.ts';
import { startControlPlane } from '../control-plane.js';
import { eventually } from '../eventually.js';
import { installCrds, startThyra } from '../thyra.js';
import { AUTH, startRegistry } from './registry.js';

const ANNOTATION = 'kyverno.io/verify-images';

let cluster, registry, thyra, signed, unsigned;

const podWith = (name, image, annotations) =>
  pod({ containers: [{ name: 'app', image }] }, { name, namespace: 'default', annotations });

beforeAll(async () => {
  [cluster, registry] = await Promise.all([startControlPlane(), startRegistry({ password: true })]);
  [signed, unsigned] = [await registry.push('app', 'signed'), await registry.push('app', 'unsigned')];
  const key = await registry.generateKey('release');
  await Promise.all([registry.sign('sign', signed, 'release', false), installCrds(cluster)]);
  thyra = await startThyra(cluster, { flags: ['--webhook-timeout=30'] });
  const stringData = {
    'cosign.pub': key,
    '.dockerconfigjson': JSON.stringify({ auths: { [registry.host]: { auth: AUTH } } }),
  };
  await cluster.create({
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name: 'release', namespace: 'kyverno' },
    stringData,
  });
  const entry = {
    imageReferences: [`${registry.host}/*`],
    failureAction: 'Enforce',
    imageRegistryCredentials: { secrets: ['release'] },
    attestors: [{ entries: [{ keys: { publicKeys: 'k8s://kyverno/release', rekor: { ignoreTlog: true } } }] }],
  };
  const mutate = { patchStrategicMerge: { spec: { containers: [{ '(image)': 'short-name', image: signed.tagged }] } } };
  await cluster.create(policy([{ verifyImages: [entry] }, { name: 'expand', mutate }], { background: false }));
  await eventually(() =>
    expect(cluster.create(podWith('probe', unsigned.tagged), { dryRun: 'All' })).rejects.toThrow('no signatures found'),
  );
});

afterAll(() => Promise.all([thyra?.stop(), cluster?.stop(), registry?.stop()]));

test('the stored Pod has the verified digest of the image that mutation chose', async () => {
  const object = podWith('web', 'short-name');
  await cluster.create(object);
  const { spec, metadata } = await cluster.get(object);
  expect(spec.containers[0].image).toBe(`${signed.tagged}@${signed.digest}`);
  expect(JSON.parse(metadata.annotations[ANNOTATION])).toEqual({ [signed.pinned]: 'pass' });
});

test('a forged annotation does not admit an unsigned image', async () => {
  const forged = podWith('forged', unsigned.pinned, { [ANNOTATION]: JSON.stringify({ [unsigned.pinned]: 'pass' }) });
  await expect(cluster.create(forged)).rejects.toThrow(unsigned.pinned);
});

test('with the registry down, a verified digest is still admitted and a tag is not', async () => {
  await cluster.create(podWith('before', signed.pinned));
  await registry.stop();
  await cluster.create(podWith('after', signed.pinned));
  await expect(cluster.create(podWith('tagged', signed.tagged))).rejects.toThrow('ECONNREFUSED');
});
