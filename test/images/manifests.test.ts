import { sign } from 'node:crypto';
import { gzipSync } from 'node:zlib';
import { createTar } from 'nanotar';
import { expect, test } from 'vitest';
import { differences } from '../../src/rules/classic/verify-images/manifest-diff.ts';
import { outcomes, pod, policy, run } from '../classic/harness.ts';
import { base64, byKey, failing, keyPair, portsWith, signedBy, signImage } from './harness.ts';
import { startRegistry } from './registry.ts';

const [alice, bob] = [keyPair(), keyPair()];
const SERVICE = { apiVersion: 'v1', kind: 'Service', metadata: { name: 'web' }, spec: { ports: [{ port: 80 }] } };
const TEXT = Buffer.from(JSON.stringify(SERVICE));
const TARBALL = gzipSync(createTar([{ name: 'service.yaml', data: TEXT }]));
const keyed = ({ pem }) => ({ keys: { publicKeys: pem } });

function signed(keys, { message = TEXT, spec = {}, domain = 'cosign.sigstore.dev' } = {}) {
  const signatures = keys.map((key, at) => [
    `${domain}/signature${at ? `_${at}` : ''}`,
    base64(sign('sha256', message, key.privateKey)),
  ]);
  const annotations = { [`${domain}/message`]: base64(gzipSync(message)), ...Object.fromEntries(signatures) };
  return {
    ...SERVICE,
    metadata: { name: 'web', namespace: 'shop', uid: '1', annotations },
    spec: { ...SERVICE.spec, ...spec },
  };
}

async function judge(object, manifests = {}, { spec, ports, admission } = {}) {
  const rule = {
    match: { any: [{ resources: { kinds: ['Service'] } }] },
    validate: { manifests: { ...signedBy(keyed(alice)), ...manifests } },
  };
  return outcomes(await run(policy(rule, spec), object, { ports: { images: portsWith(), ...ports }, admission }))[0];
}

test('accepts a signed text or tarball, with what the API server adds', async () => {
  expect(await judge(signed([alice], { spec: { type: 'ClusterIP', clusterIP: '10.0.0.1' } }))).toMatchObject({
    status: 'pass',
  });
  expect(await judge(signed([bob, alice], { message: TARBALL }), signedBy(keyed(alice), keyed(bob)))).toMatchObject({
    status: 'pass',
  });
  expect((await judge(signed([alice], { domain: 'shop.test' }), { annotationDomain: 'shop.test' })).status).toBe(
    'pass',
  );
});

test('names what differs, unless the policy ignores it', async () => {
  const changed = signed([alice], { spec: { ports: [{ port: 81 }] } });
  expect(await judge(changed)).toMatchObject(failing('{"key":"spec.ports.0.port","values":{"after":81,"before":80}}'));
  const ignoring = (kind) => ({ ignoreFields: [{ objects: [{ kind }], fields: ['spec.ports.*.port'] }] });
  expect((await judge(changed, ignoring('Service'))).status).toBe('pass');
  expect((await judge(changed, ignoring('Pod'))).status).toBe('fail');
  for (const spec of [{ type: 'LoadBalancer' }, { selector: {} }, { ports: [{ port: 80 }, {}] }, { ports: [] }]) {
    expect(await judge(signed([alice], { spec }))).toMatchObject(failing('diff found'));
  }
});

test('a missing or wrong signature is refused even under Ignore, and in a dry run', async () => {
  const options = { spec: { failurePolicy: 'Ignore' }, admission: { dryRun: true } };
  expect(await judge(SERVICE, {}, options)).toMatchObject(failing('message not found'));
  expect(await judge(signed([bob]), {}, options)).toMatchObject(failing('invalid signature'));
  expect(await judge(signed([]), {}, options)).toMatchObject(failing('failed to verify signature'));
  expect(await judge(signed([alice], { message: Buffer.alloc(9 << 20) }), {}, options)).toMatchObject(
    failing('past the limit'),
  );
});

test('compares with a dry run of what was signed', async () => {
  const paths = [];
  const apiCall = async ({ path, body }) => paths.push(path) && { ...body, spec: { ...body.spec, defaulted: 1 } };
  const dryRun = { enable: true, namespace: 'trial' };
  expect((await judge(signed([alice], { spec: { defaulted: 1 } }), { dryRun }, { ports: { apiCall } })).status).toBe(
    'pass',
  );
  expect(paths).toEqual(['/api/v1/namespaces/trial/services?dryRun=All']);
  expect((await judge(signed([alice], { spec: { defaulted: 2 } }), { dryRun }, { ports: { apiCall } })).status).toBe(
    'fail',
  );
});

test('reads the manifests from a signed image', async () => {
  const registry = await startRegistry();
  const bundle = {
    name: 'bundle',
    ...registry.manifest('bundle', { layers: [registry.blob('bundle', TARBALL)] }, 'v1'),
  };
  const manifests = { ...signedBy(byKey(alice)), repository: `${registry.host}/bundle:v1` };
  expect((await judge(SERVICE, manifests)).message).toContain('no signatures found');
  signImage(registry, bundle, alice);
  expect((await judge(SERVICE, manifests)).status).toBe('pass');
});

test("a signed Pod may gain the API server's token and tolerations, and no other mount, volume or toleration", () => {
  const name = 'kube-api-access-x7b2k';
  const namespace = { path: 'namespace', fieldRef: { apiVersion: 'v1', fieldPath: 'metadata.namespace' } };
  const sources = [
    { serviceAccountToken: { expirationSeconds: 3607, path: 'token' } },
    { configMap: { name: 'kube-root-ca.crt', items: [{ key: 'ca.crt', path: 'ca.crt' }] } },
    { downwardAPI: { items: [namespace] } },
  ];
  const token = { name, projected: { defaultMode: 420, sources } };
  const tokenMount = { name, readOnly: true, mountPath: '/var/run/secrets/kubernetes.io/serviceaccount' };
  const added = {
    key: 'node.kubernetes.io/not-ready',
    operator: 'Exists',
    effect: 'NoExecute',
    tolerationSeconds: 300,
  };
  const [data, logs] = ['data', 'logs'].map((one) => ({ name: one, configMap: { name: one } }));
  const mount = { name: 'data', mountPath: '/data', readOnly: true };
  const podWith = (volumes, volumeMounts, rest) =>
    pod({ volumes, containers: [{ name: 'app', volumeMounts }], ...rest });
  const differing = ({ volumes = [data, logs, token], mounts = [mount, tokenMount], tolerations = [added], ...both }) =>
    differences(podWith([data, logs], [mount], both), podWith(volumes, mounts, { tolerations, ...both }), []);
  expect(differing({})).toEqual([]);
  for (const change of [
    { mounts: [{ ...mount, mountPath: '/usr/bin' }, tokenMount] },
    { mounts: [mount, { ...tokenMount, mountPath: '/www' }] },
    { mounts: [tokenMount] },
    { volumes: [{ ...data, name: 'logs' }, { ...logs, name: 'data' }, token] },
    {
      volumes: [
        data,
        logs,
        { name, projected: { defaultMode: 420, sources: [...sources, { secret: { name: 'a' } }] } },
      ],
    },
    { tolerations: [added, { operator: 'Exists' }] },
    { tolerations: [{ ...added, key: 'dedicated' }] },
    { tolerations: [{ ...added, tolerationSeconds: 1e9 }] },
    { automountServiceAccountToken: false },
  ]) {
    expect(differing(change), JSON.stringify(change)).not.toEqual([]);
  }
});
