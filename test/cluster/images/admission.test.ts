import { readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { differences } from '../../../src/rules/classic/verify-images/manifest-diff.ts';
import { pod, policy } from '../../classic/harness.ts';
import { startControlPlane } from '../control-plane.js';
import { eventually } from '../eventually.js';
import { forward } from '../service-proxy.js';
import { installCrds, startThyra, THYRA } from '../thyra.js';
import { AUTH, startRegistry } from './registry.js';
import { listenBehindProxy, startSquid } from './squid.js';

const ANNOTATION = 'kyverno.io/verify-images';

let cluster, registry, thyra, signed, unsigned;

const podWith = (name, image, annotations) =>
  pod({ containers: [{ name: 'app', image }] }, { name, namespace: 'default', annotations });

beforeAll(async () => {
  [cluster, registry] = await Promise.all([
    startControlPlane({ controllers: ['serviceaccount-controller'] }),
    startRegistry({ password: true }),
  ]);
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

test('what the API server adds to a Pod is no difference from the manifest that was signed', async () => {
  const volumes = [{ name: 'token', projected: { sources: [{ serviceAccountToken: { path: 'vault' } }] } }];
  const containers = [{ name: 'app', image: 'other', volumeMounts: [{ name: 'token', mountPath: '/token' }] }];
  const initContainers = [{ name: 'setup', image: 'other' }];
  const tolerations = [
    { key: 'node.kubernetes.io/not-ready', operator: 'Exists', tolerationSeconds: 9, effect: 'NoExecute' },
  ];
  const manifest = pod({ volumes, containers, initContainers, tolerations }, { name: 'signed', namespace: 'default' });
  const stored = await cluster.create(manifest, { dryRun: 'All' });
  expect([stored.spec.volumes.length, stored.spec.tolerations.length]).toEqual([2, 2]);
  expect(differences(manifest, stored, [])).toEqual([]);
  expect(differences(await cluster.create(manifest, { dryRun: 'All' }), stored, [])).toEqual([]);
});

test('apply --cluster reaches the API server through HTTPS_PROXY', async () => {
  const port = await listenBehindProxy(createServer((client) => forward(client, new URL(cluster.url).port)));
  const squid = await startSquid(port);
  onTestFinished(squid.stop);
  const config = JSON.parse(readFileSync(cluster.kubeconfig, 'utf8'));
  Object.assign(config.clusters[0].cluster, { server: `https://127.0.0.2:${port}`, 'tls-server-name': 'kubernetes' });
  const match = { any: [{ resources: { kinds: ['Namespace'] } }] };
  const named = policy({ match, validate: { pattern: { metadata: { name: '?*' } } } });
  const args = [THYRA, 'apply', registry.write('named.yaml', named), '--cluster'];
  const env = { KUBECONFIG: registry.write('kubeconfig', config), HTTPS_PROXY: squid.address };
  expect(await registry.run(process.execPath, args, env)).toMatchObject({ code: 0 });
  await eventually(() => expect(squid.log()).toContain(`CONNECT 127.0.0.2:${port} 200`));
});

test('with the registry down, a verified digest is still admitted and a tag is not', async () => {
  await cluster.create(podWith('before', signed.pinned));
  await registry.stop();
  await cluster.create(podWith('after', signed.pinned));
  await expect(cluster.create(podWith('tagged', signed.tagged))).rejects.toThrow('ECONNREFUSED');
});
