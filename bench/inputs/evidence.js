// Images whose evidence is costly to read, for bench/stalls.js. Whoever may write a Pod can name such an image.
import { createHash, generateKeyPairSync, sign } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { classic, denying, pod, times } from './stalls.js';

const { publicKey, privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
const pem = publicKey.export({ type: 'spki', format: 'pem' });
const attestors = [{ entries: [{ keys: { publicKeys: pem, rekor: { ignoreTlog: true } } }] }];
const verifying = (entry) => classic({ verifyImages: [{ imageReferences: ['*'], verifyDigest: false, ...entry }] });
const base64 = (bytes) => Buffer.from(bytes).toString('base64');
const signed = (bytes) => base64(sign('sha256', Buffer.from(bytes), privateKey));

const SBOM = 'https://cyclonedx.org/bom';
const components = (count) => times(count, (at) => ({ name: `library-${at}`, hashes: [{ content: 'a'.repeat(40) }] }));

function attestation(digest, predicate) {
  const payloadType = 'application/vnd.in-toto+json';
  const subject = [{ digest: { sha256: digest.slice('sha256:'.length) } }];
  const payload = JSON.stringify({ predicateType: SBOM, subject, predicate });
  const sig = signed(`DSSEv1 ${payloadType.length} ${payloadType} ${payload.length} ${payload}`);
  return JSON.stringify({ payloadType, payload: base64(payload), signatures: [{ sig }] });
}

/** A registry on loopback with one image. `attach` adds the layers of its `.sig` or `.att` tag. */
async function startRegistry(config = {}, delay = 0) {
  const content = new Map();
  const put = (body, ...names) => {
    const digest = `sha256:${createHash('sha256').update(body).digest('hex')}`;
    for (const name of [digest, ...names]) content.set(name, { body, digest });
    return { digest, size: body.length };
  };
  const server = createServer(async ({ url }, response) => {
    if (delay > 0) await sleep(delay);
    const found = url.includes('/referrers/') ? undefined : content.get(url.split('/').at(-1));
    response.writeHead(found ? 200 : 404, found && { 'docker-content-digest': found.digest }).end(found?.body);
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  const { digest } = put(JSON.stringify({ config: put(JSON.stringify(config)), layers: [] }), 'v1');
  const attach = (suffix, layers) => put(JSON.stringify({ layers }), `${digest.replace(':', '-')}.${suffix}`);
  const object = pod(1);
  object.spec.containers[0].image = `127.0.0.1:${server.address().port}/app:v1`;
  return { object, digest, put, attach };
}

async function attested(count, predicate) {
  const { object, digest, put, attach } = await startRegistry();
  attach(
    'att',
    times(count, (at) => put(attestation(digest, { at, ...predicate }))),
  );
  const conditions = [{ all: [{ key: '{{ at }}', operator: 'LessThan', value: count }] }];
  return ['mutate', [verifying({ attestations: [{ type: SBOM, attestors, conditions }] })], object];
}

async function configured(config) {
  const context = [{ name: 'image', imageRegistry: { reference: '{{ request.object.spec.containers[0].image }}' } }];
  const rule = { context, ...denying("{{ image.configData.config.User == 'root' }}") };
  return ['validate', [classic(rule)], (await startRegistry(config)).object];
}

function signatures({ digest, put, attach }, count, rest) {
  const layers = times(count, (at) => {
    const optional = { at, ...rest };
    const payload = JSON.stringify({ critical: { image: { 'docker-manifest-digest': digest } }, optional });
    return { ...put(payload), annotations: { 'dev.cosignproject.cosign/signature': signed(payload) } };
  });
  attach('sig', layers);
}

/** The registry serves its one image under every name. */
function podOfImages({ object }, count) {
  const many = pod(count);
  for (const each of many.spec.containers)
    each.image = object.spec.containers[0].image.replace('/app', `/${each.name}`);
  return many;
}

/** An ordinary Pod needs a signature checked too. Each gives the policies, the costly Pod and the ordinary one. */
export const CROWDS = {
  async 'crowded-registry'() {
    const registry = await startRegistry({}, 20);
    signatures(registry, 1);
    return [[verifying({ attestors, useCache: false })], podOfImages(registry, 1000), registry.object];
  },
  async 'crowded-checks'() {
    const [costly, other] = [await startRegistry(), await startRegistry()];
    signatures(costly, 100, { list: times(40_000, () => ({})) });
    signatures(other, 1);
    return [[verifying({ attestors, useCache: false })], podOfImages(costly, 5), other.object];
  },
};

/** Each gives a case like those of REVIEWS. */
export const EVIDENCE = {
  'large-attestation': () => attested(1, { components: components(130_000) }),
  'many-attestations': () => attested(100, { components: components(5000) }),
  'large-config': () => configured({ history: components(170_000) }),
  'dense-config': () => configured({ history: times(490_000, () => ({})) }),
  'refused-config': () => configured({ history: times(5_000_000, () => ({})) }),
  async 'many-signatures'() {
    const registry = await startRegistry();
    signatures(registry, 100, { list: times(40_000, () => ({})) });
    return ['mutate', [verifying({ attestors })], registry.object];
  },
  'many-images': async () => ['mutate', [verifying({ attestors })], podOfImages(await startRegistry(), 1000)],
  'signed-manifest'() {
    const message = `kind: Pod\nlist:\n${'- a\n'.repeat(500_000)}`;
    const annotations = {
      'cosign.sigstore.dev/message': base64(gzipSync(message)),
      'cosign.sigstore.dev/signature': signed(message),
    };
    return ['validate', [classic({ validate: { manifests: { attestors } } })], pod(1, { annotations })];
  },
};
