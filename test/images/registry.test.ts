import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { expect, onTestFinished, test } from 'vitest';
import { decide } from '../../src/engine/decision.ts';
import { findAuth } from '../../src/images/registry/docker-config.ts';
import { locate } from '../../src/images/registry/location.ts';
import { withDeadline } from '../../src/server/webhook/deadline.ts';
import { withApproval } from '../../src/rules/hold.ts';
import { noPorts } from '../../src/runtime/no-ports.ts';
import * as cel from '../cel-kinds/harness.ts';
import { admissionOf, outcomes, pod, policy, run, saying, statuses } from '../classic/harness.ts';
import { base64, byKey, failing, judge, keyPair, podOf, portsWith, signedBy, signImage, verifying } from './harness.ts';
import { listen, startRegistry } from './registry.ts';

const key = keyPair();
const SIGNED = signedBy(byKey(key));
const BASIC = `Basic ${base64('ada:secret')}`;

async function signedImage() {
  const registry = await startRegistry();
  const image = registry.image();
  signImage(registry, image, key);
  return { registry, image };
}

function demand(registry, authorization, challenge = 'Basic realm="r"') {
  registry.intercept = ({ headers }, response) =>
    headers.authorization !== authorization && response.writeHead(401, { 'www-authenticate': challenge }).end();
}

const pullSecret = (host, password = 'secret') => ({
  data: { '.dockerconfigjson': base64(JSON.stringify({ auths: { [host]: { auth: base64(`ada:${password}`) } } })) },
});

function dockerConfig(config) {
  const folder = mkdtempSync(join(tmpdir(), 'thyra-docker-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, 'config.json'), JSON.stringify(config));
  return { DOCKER_CONFIG: folder, PATH: `${folder}:${process.env.PATH}` };
}

test('imageRegistry gives the manifest and config, through an index', async () => {
  const registry = await startRegistry();
  const platforms = ['arm64', 'amd64'].map((architecture) => ({
    digest: registry.image('app', { architecture }).digest,
    platform: { os: 'linux', architecture },
  }));
  const { digest } = registry.manifest('app', { manifests: platforms }, 'v1');
  const context = [{ name: 'data', imageRegistry: { reference: `${registry.host}/app:v1` } }];
  const says =
    '{{data.configData.architecture}} {{data.resolvedImage}} {{data.identifier}} {{length(data.manifestList.manifests)}}';
  const evaluation = await run(policy(saying(says, { context })), pod(), { ports: { images: portsWith() } });
  expect(outcomes(evaluation)[0].message).toBe(`amd64 ${registry.host}/app@${digest} v1 2`);
});

test('a manifest or blob that does not match its digest is refused', async () => {
  const { registry, image } = await signedImage();
  for (const [path, bytes] of registry.content) if (path.includes('/sha256:')) registry.content.set(path, `${bytes} `);
  expect(await judge(SIGNED, image)).toMatchObject(failing('does not match the digest'));
  await expect(portsWith().data({ reference: image.pinned })).rejects.toThrow(
    `does not match the digest ${image.digest}`,
  );
});

test('exchanges a password or a refresh token for one token, scoped to the repository', async () => {
  const { registry, image } = await signedImage();
  const asked = [];
  const service = await listen(async (request, response) => {
    const form = new URLSearchParams((await request.toArray()).join('') || request.url.split('?')[1]);
    asked.push(form.get('scope'));
    const isKnown = request.headers.authorization === BASIC || form.get('refresh_token') === 'refresh';
    response.writeHead(isKnown ? 200 : 401).end('{"access_token":"t"}');
  });
  demand(registry, 'Bearer t', `Bearer realm="http://${service}/token",service="a,b",scope="registry:catalog:*"`);
  for (const entry of [{ username: 'ada', password: 'secret' }, { identitytoken: 'refresh' }]) {
    const env = dockerConfig({ auths: { [registry.host]: entry } });
    expect((await judge(SIGNED, image, portsWith({ env }))).status).toBe('pass');
  }
  expect(asked).toEqual(['repository:app:pull', 'repository:app:pull']);
  expect(await judge(SIGNED, image)).toMatchObject(failing('access is denied'));
});

test('asks a credential helper', async () => {
  const { registry, image } = await signedImage();
  demand(registry, BASIC);
  const env = dockerConfig({ credHelpers: { [registry.host]: 'sample' } });
  const script = `#!/bin/sh\n[ "$1 $(cat)" = "get ${registry.host}" ] && echo '{"Username":"ada","Secret":"secret"}'`;
  writeFileSync(join(env.DOCKER_CONFIG, 'docker-credential-sample'), script, { mode: 0o755 });
  expect((await judge(SIGNED, image, portsWith({ env }))).status).toBe('pass');
});

test("tries the policy's pull Secrets and then the Pod's, which stay in its namespace", async () => {
  const { registry, image } = await signedImage();
  demand(registry, BASIC);
  const read = [];
  const getSecret = (namespace, name) => read.push(`${namespace}/${name}`) && pullSecret(registry.host, name);
  const object = pod({ ...podOf(image.tagged).spec, imagePullSecrets: [{ name: 'other/secret' }, { name: 'secret' }] });
  const entry = { ...SIGNED, imageRegistryCredentials: { secrets: ['stale'] } };
  expect(statuses(await run(verifying(entry), object, { ports: { images: portsWith({ getSecret }) } }))).toEqual([
    'pass',
    'pass',
  ]);
  expect(read).toEqual(['thyra/stale', 'shop/secret']);
});

test.each([
  verifying(SIGNED, {}, { namespace: 'shop' }),
  cel.policy('NamespacedImageValidatingPolicy', {
    matchConstraints: cel.on('pods'),
    attestors: [{ name: 'a', cosign: { key: { data: key.pem }, ctlog: { insecureIgnoreTlog: true } } }],
    validations: [{ expression: 'verifyImageSignatures(images.containers[0], [attestors.a]) > 0' }],
  }),
])("a $kind uses the Pod's pull Secrets only if its approval covers them", async (written) => {
  const { registry, image } = await signedImage();
  const object = pod({ ...podOf(image.tagged).spec, imagePullSecrets: [{ name: 'secret' }] });
  const judged = async (value, images = portsWith({ getSecret: () => pullSecret(registry.host) })) =>
    statuses(await run(value, object, { ports: { images } })).at(-1);
  const uncovered = [withApproval(written, false), withApproval(written, true, false)];
  for (const each of uncovered) expect(await judged(each)).toBe('pass');
  demand(registry, BASIC);
  const images = portsWith({ getSecret: () => pullSecret(registry.host) });
  expect(await judged(withApproval(written, true), images)).toBe('pass');
  for (const each of uncovered) expect(await judged(each, images)).toBe('fail');
});

test("a namespaced policy gets neither the engine's credentials nor what they have cached", async () => {
  const { registry, image } = await signedImage();
  demand(registry, BASIC);
  const images = portsWith({
    env: dockerConfig({ auths: { [registry.host]: { auth: base64('ada:secret') } } }),
    pullSecrets: ['global'],
    getSecret: (namespace) => (namespace === 'thyra' ? pullSecret(registry.host) : undefined),
  });
  const outcome = async (entry, namespace) =>
    outcomes(await run(verifying(entry, {}, { namespace }), podOf(image.pinned), { ports: { images } }))[0];
  expect((await outcome(SIGNED)).status).toBe('pass');
  expect(await outcome(SIGNED, 'shop')).toMatchObject(failing('access is denied'));
  const reaching = { ...SIGNED, imageRegistryCredentials: { secrets: ['thyra/global'] } };
  expect(await outcome(reaching, 'shop')).toMatchObject(failing('may not use a Secret of namespace thyra'));
});

test.each([
  ['https://index.docker.io/v1/', 'nginx', true],
  ['*.example.test', 'eu.example.test/app', true],
  ['*.example.test', 'eu.example.test.evil.test/app', false],
  ['example.test', 'example.test:5000/app', false],
  ['example.test/team', 'example.test/team/app', true],
  ['example.test/team', 'example.test/teammate/app', false],
])('credentials for %s go to %s: %s', (name, reference, expected) => {
  expect(findAuth({ [name]: { password: 'p' } }, locate(reference)) !== undefined).toBe(expected);
});

test('a redirect to another origin carries no credentials', async () => {
  const { registry, image } = await signedImage();
  const seen = [];
  const storage = await listen(({ url, headers }, response) => {
    seen.push(headers.authorization);
    response.end(registry.content.get(url));
  });
  demand(registry, BASIC);
  const refuses = registry.intercept;
  registry.intercept = (request, response) =>
    refuses(request, response) ||
    (request.url.includes('/blobs/') && response.writeHead(307, { location: `http://${storage}${request.url}` }).end());
  const images = portsWith({ pullSecrets: ['a'], getSecret: () => pullSecret(registry.host) });
  expect((await judge(SIGNED, image, images)).status).toBe('pass');
  expect(seen).toEqual([undefined]);
});

test('falls back to plain HTTP only where that is allowed', async () => {
  const urls = [];
  const send = ({ url }) =>
    urls.push(url.split(':')[0]) && Promise.reject(Object.assign(new Error('refused'), { code: 'ECONNREFUSED' }));
  for (const allowInsecureRegistry of [false, true]) {
    const query = { reference: 'registry.test/app', credentials: { allowInsecureRegistry } };
    await expect(portsWith({ send }).signatures.resolve(query)).rejects.toThrow('refused');
  }
  expect(urls).toEqual(['https', 'https', 'http']);
});

test('backs off after 429, and gives up when told to wait too long', async () => {
  const { registry, image } = await signedImage();
  registry.intercept = (_, response) =>
    registry.requests.length < 3 && response.writeHead(429, { 'retry-after': '0.01' }).end();
  expect((await judge(SIGNED, image)).status).toBe('pass');
  registry.intercept = (_, response) => response.writeHead(429, { 'retry-after': '3600' }).end();
  expect(await judge(SIGNED, image)).toMatchObject({ status: 'error', message: expect.stringContaining('status 429') });
});

test.each([
  ['is down', ({ socket }) => socket.destroy(), 'other side closed'],
  ['is broken', (_, response) => response.writeHead(501).end(), 'status 501'],
  ['hangs', () => true, 'did not answer within the limit of 300 ms', 300],
  ['never ends a body', (_, response) => response.write('{') || true, 'did not answer within the limit of 300 ms', 300],
])('a registry that %s is an error, under failurePolicy', async (_, intercept, message, requestTimeoutMs = 120_000) => {
  const { registry, image } = await signedImage();
  registry.intercept = intercept;
  const object = podOf(image.tagged);
  for (const failurePolicy of ['Fail', 'Ignore']) {
    const evaluation = await run(verifying(SIGNED, { failurePolicy }), object, {
      ports: { images: portsWith({ requestTimeoutMs }) },
    });
    expect(outcomes(evaluation)[0]).toMatchObject({ status: 'error', message: expect.stringContaining(message) });
    expect(decide(evaluation, admissionOf(object)).allowed).toBe(failurePolicy === 'Ignore');
  }
});

test("a hanging registry is cut off at the review's deadline", async () => {
  const { registry, image } = await signedImage();
  registry.intercept = () => true;
  const { images } = withDeadline(
    { ...noPorts, images: portsWith({ requestTimeoutMs: 600_000 }) },
    performance.now() + 100,
  );
  expect((await judge(SIGNED, image, images)).message).toContain('no answer by the deadline');
});

test('endless bytes are cut off at the limit', async () => {
  const { registry, image } = await signedImage();
  let megabytes = 0;
  const flood = function* () {
    for (; ; megabytes++) yield Buffer.alloc(1 << 20);
  };
  registry.intercept = ({ method }, response) =>
    method === 'GET' && Readable.from(flood(), { objectMode: false }).pipe(response);
  expect((await judge(SIGNED, image)).message).toContain('larger than the limit of 4194304 bytes');
  expect(megabytes).toBeLessThan(64);
});

test('bad or oversized evidence is a failure, which Ignore does not excuse, and spoils no good signature', async () => {
  const registry = await startRegistry();
  const image = registry.image();
  const tag = `${image.digest.replace(':', '-')}.sig`;
  const layer = registry.blob('app', 'not JSON');
  for (const layers of [
    7,
    [null],
    [layer],
    [{ ...layer, size: 1e9 }],
    [{ ...registry.blob('app', 'x'.repeat(1 << 17)), size: 1 }],
    [{ ...layer, digest: '../../x' }],
    Array(101).fill(layer),
  ]) {
    registry.manifest('app', { layers }, tag);
    expect((await judge(SIGNED, image)).status).toBe('fail');
  }
  registry.manifest('app', { layers: [layer] }, tag);
  signImage(registry, image, key);
  expect((await judge(SIGNED, image)).status).toBe('pass');
});

test("one registry's outage neither unpins another's image nor excuses it", async () => {
  const [{ registry, image }, broken] = [await signedImage(), await signedImage()];
  broken.registry.intercept = (_, response) => response.writeHead(501).end();
  const decision = async (other) => {
    const object = podOf(other.tagged, broken.image.tagged);
    const evaluation = await run(verifying(SIGNED, { failurePolicy: 'Ignore' }), object, {
      ports: { images: portsWith() },
    });
    return decide(evaluation, admissionOf(object));
  };
  const { allowed, patch } = await decision(image);
  expect(allowed).toBe(true);
  expect(patch).toContainEqual({
    op: 'replace',
    path: '/spec/containers/0/image',
    value: `${image.tagged}@${image.digest}`,
  });
  expect((await decision(registry.image('unsigned'))).allowed).toBe(false);
});
