// What Thyra asks of a registry: how often, what it does when the answer is odd, and whom it may not ask.
import { once } from 'node:events';
import { createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { OutboundClient } from '../../src/cluster/outbound.ts';
import { Traffic } from '../../src/images/registry/traffic.ts';
import { noPorts } from '../../src/runtime/no-ports.ts';
import { withDeadline } from '../../src/server/webhook/deadline.ts';
import { on, policy as celPolicy, run as runCel } from '../cel-kinds/harness.ts';
import { outcomes, pod, policy, run, saying, statuses } from '../classic/harness.ts';
import { attest, byKey, judge, keyPair, podOf, portsWith, signedBy, signImage, verifying } from './harness.ts';
import { listen, startRegistry } from './registry.ts';

const [alice, bob] = [keyPair(), keyPair()];
const SIGNED = signedBy(byKey(alice));

async function signedImage(key = alice) {
  const registry = await startRegistry();
  const image = registry.image();
  signImage(registry, image, key);
  return { registry, image };
}

const celChecking = (expression, spec) =>
  celPolicy('ImageValidatingPolicy', {
    matchConstraints: on('pods'),
    attestors: Object.entries({ alice, bob }).map(([name, { pem }]) => ({
      name,
      cosign: { key: { data: pem }, ctlog: { insecureIgnoreTlog: true } },
    })),
    validations: [{ expression: `images.containers.all(i, ${expression})` }],
    ...spec,
  });

const EITHER = celChecking('verifyImageSignatures(i, [attestors.bob, attestors.alice]) > 0');

describe('a slow registry', () => {
  // This host gives up on an Audit rule at once.
  const hasty = { phases: ['verifyImages'], waitForAudit: async () => {} };

  test('is waited for by an Audit rule that pins, and by no other', async () => {
    const { image } = await signedImage();
    const audit = (entry, reference) =>
      run(verifying({ ...SIGNED, failureAction: 'Audit', ...entry }), podOf(reference), {
        ports: { images: portsWith() },
        request: hasty,
      });
    const byCel = await runCel(
      { ...EITHER, spec: { ...EITHER.spec, validationActions: ['Audit'] } },
      podOf(image.tagged),
      {
        ports: { images: portsWith() },
        ...hasty,
      },
    );
    for (const { patched } of [await audit({}, image.tagged), byCel]) {
      expect(patched.spec.containers[0].image).toBe(`${image.tagged}@${image.digest}`);
    }
    for (const { results, late } of [
      await audit({ mutateDigest: false }, image.tagged),
      await audit({}, image.pinned),
    ]) {
      expect([results.length, (await late).length]).toEqual([0, 1]);
    }
  });

  test('gets little time once it has gone silent, and all of it again when it answers', async () => {
    const asked = [];
    const send = () => new Promise((resolve, reject) => asked.push({ resolve, reject }));
    const traffic = new Traffic({ send });
    const ask = () => traffic.send({ url: 'https://registry.test/v2/' });
    const now = vi.spyOn(performance, 'now');
    onTestFinished(() => now.mockRestore());
    const first = ask();
    await vi.waitUntil(() => asked[0]);
    now.mockReturnValue(performance.now() + 8000);
    asked[0].reject(new Error('timed out'));
    await expect(first).rejects.toThrow('did not answer within the limit');
    await expect(ask()).rejects.toThrow('has stopped answering');
    const third = ask();
    asked[1].resolve({ status: 200 });
    await sleep(1600);
    asked[2].resolve({ status: 200 });
    expect(await third).toEqual({ status: 200 });
  });
});

describe('quotas', () => {
  const context = [{ name: 'data', imageRegistry: { reference: '{{ request.object.spec.containers[0].image }}' } }];
  test.each([
    ['a pinning rule', verifying(SIGNED), run],
    ['a rule that does not pin', verifying({ ...SIGNED, mutateDigest: false, verifyDigest: false }), run],
    ['a rule with no cache', verifying({ ...SIGNED, useCache: false }), run],
    ['a rule that fails', verifying(signedBy(byKey(bob))), run],
    ['a metadata lookup', policy(saying('{{ data.configData.name }}', { context })), run],
    ['a CEL policy with an attestor who has not signed', EITHER, runCel],
  ])('under %s, a hundred Pods download no more than the first', async (_, checked, evaluate) => {
    const { registry, image } = await signedImage();
    const ports = { images: portsWith() };
    const downloads = () => registry.requests.filter((line) => /^GET .*\/(manifests|blobs)\//.test(line));
    await evaluate(checked, podOf(image.tagged), { ports });
    const first = downloads();
    expect(first).toHaveLength(2);
    for (let round = 0; round < 4; round++) {
      await Promise.all(Array.from({ length: 25 }, () => evaluate(checked, podOf(image.tagged), { ports })));
    }
    expect(downloads()).toEqual(first);
  });

  test.each([200, 405, 501])('a HEAD that gives status %i and no digest is followed by a GET', async (status) => {
    const { registry, image } = await signedImage();
    registry.intercept = ({ method }, response) => method === 'HEAD' && response.writeHead(status).end();
    const { patched } = await run(verifying(SIGNED), podOf(image.tagged), { ports: { images: portsWith() } });
    expect(patched.spec.containers[0].image).toBe(`${image.tagged}@${image.digest}`);
  });
});

describe.each([401, 403, 501, 200])('where the referrers API answers %i with a web page', (status) => {
  async function statusOf(checked, sign) {
    const registry = await startRegistry();
    const image = registry.image();
    sign(registry, image);
    // Artifactory also refuses a tag that does not exist.
    registry.intercept = ({ url }, response) =>
      !registry.content.has(url) && response.writeHead(url.includes('/referrers/') ? status : 403).end('<html>');
    return (await runCel(checked, podOf(image.tagged), { ports: { images: portsWith() } })).statuses;
  }

  test('a good signature passes, and a bad or missing one fails', async () => {
    expect(await statusOf(EITHER, (...both) => signImage(...both, alice))).toEqual(['pass']);
    expect(await statusOf(EITHER, (...both) => signImage(...both, keyPair()))).toEqual(['fail']);
    expect(await statusOf(EITHER, () => {})).toEqual(['fail']);
  });

  test('an attestation passes', async () => {
    const attested = celChecking('verifyAttestationSignatures(i, attestations.scan, [attestors.alice]) > 0', {
      attestations: [{ name: 'scan', intoto: { type: 'scan' } }],
    });
    expect(await statusOf(attested, (...both) => attest(...both, alice, 'scan', {}))).toEqual(['pass']);
  });
});

test('an outage of the referrers API neither hides a good signature nor excuses a bad one', async () => {
  const statusOf = async (key) => {
    const registry = await startRegistry();
    const image = registry.image();
    if (key) signImage(registry, image, key);
    registry.intercept = ({ url }, response) => url.includes('/referrers/') && response.writeHead(505).end();
    return (await runCel(EITHER, podOf(image.tagged), { ports: { images: portsWith() } })).statuses[0];
  };
  expect([await statusOf(alice), await statusOf(keyPair()), await statusOf()]).toEqual(['pass', 'fail', 'error']);
});

test('lookups on hung registries neither delay nor crowd out those of a healthy one', async () => {
  const { image } = await signedImage();
  const outbound = new OutboundClient();
  const send = (request) => (request.url.includes('//hung') ? new Promise(() => {}) : outbound.send(request));
  const images = portsWith({ send });
  const ask = (host, tag) => images.signatures.resolve({ reference: `hung${host}.test/app:${tag}` });
  for (let at = 0; at < 1000; at++) void [ask(0, at), ask(1 + (at % 500), at)];
  await expect(ask(0, 'more')).rejects.toThrow('limit of 1000 image lookups under way for hung0.test');
  expect((await judge(SIGNED, image, images)).status).toBe('pass');
});

describe('a review of many images in one registry', () => {
  /** The registry answers only when it is told to, and then with the digest. */
  function heldRegistry() {
    const held = [];
    const headers = { 'docker-content-digest': `sha256:${'a'.repeat(64)}` };
    const send = ({ url }) =>
      new Promise((resolve) => held.push({ url, answer: () => resolve({ status: 200, headers, body: Buffer.of() }) }));
    const ports = { ...noPorts, images: portsWith({ send }) };
    const review = (namespace) => {
      const { signatures } = withDeadline(ports, performance.now() + 60_000, namespace).images;
      return (name) => signatures.resolve({ reference: `busy.test/${name}:v1` }).catch(({ message }) => message);
    };
    /** Answers in order, and gives the number of requests that were sent before the one for `name`. */
    async function placeOf(name) {
      for (let at = 0; ; at++) {
        await vi.waitFor(() => expect(held.length).toBeGreaterThan(at), { timeout: 60_000, interval: 1 });
        if (held[at].url.includes(`/${name}/`)) return at;
        held[at].answer();
      }
    }
    return { review, placeOf };
  }
  const askMany = (ask, count, stem) => Array.from({ length: count }, (_, at) => ask(`${stem}-${at}`));

  test.each([
    ['another image', 'small'],
    ['one of those images', 'big-999'],
  ])('takes turns with a review of %s', async (_, name) => {
    const { review, placeOf } = heldRegistry();
    askMany(review('shop'), 1000, 'big');
    void review('shop')(name);
    // Twelve requests to a host are under way at once.
    expect(await placeOf(name)).toBe(13);
  });

  test('shares the turns and the limit of its namespace, and leaves another namespace its own', async () => {
    const { review, placeOf } = heldRegistry();
    for (let at = 0; at < 20; at++) askMany(review('shop'), 100, `big-${at}`);
    expect(await review('shop')('more')).toContain('the namespace is past the limit of 2000 image lookups');
    void review('blog')('small');
    expect(await placeOf('small')).toBe(13);
  });

  test('is not asked about twice by two small reviews', async () => {
    const { review, placeOf } = heldRegistry();
    for (const namespace of ['shop', 'blog']) void review(namespace)('same');
    void review('blog')('last');
    expect(await placeOf('last')).toBe(1);
  });
});

test('a handshake that never ends is cut off at the time limit', async () => {
  const sockets = [];
  const server = createServer((socket) => sockets.push(socket));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => sockets.forEach((socket) => socket.destroy()) ?? void server.close());
  const url = `https://127.0.0.1:${server.address().port}`;
  await expect(new OutboundClient().send({ url, timeoutMs: 50 })).rejects.toThrow('limit of 50 ms');
  // Left to itself, undici gives up after ten seconds.
}, 9000);

describe('on a server, a namespaced policy', () => {
  const REFUSED = 'may reach a private address only if --namespaced-policy-hosts';
  async function outcomeOf(entry, image, namespacedPolicyHosts, metadata = { namespace: 'shop' }) {
    const outbound = new OutboundClient({ namespacedPolicyHosts });
    const send = (request) =>
      /^https?:\/\/(127\.0\.0\.1|localhost):/.test(request.url) ? outbound.send(request) : Promise.reject(new Error());
    const ports = { images: portsWith({ send }) };
    // The cluster-wide policy goes first, so that its connections and cached answers are there to be misused.
    await run(verifying(SIGNED), podOf(image), { ports });
    return outcomes(await run(verifying(entry, {}, metadata), podOf(image), { ports }))[0];
  }

  test('reaches a private registry, by address or by name, only where the operator has named it', async () => {
    const { registry, image } = await signedImage();
    const named = image.pinned.replace('127.0.0.1', 'localhost');
    expect((await outcomeOf(SIGNED, image.pinned, [])).message).toContain(REFUSED);
    expect((await outcomeOf(SIGNED, named, [])).message).toContain(REFUSED);
    expect((await outcomeOf(SIGNED, image.pinned, [], {})).status).toBe('pass');
    expect((await outcomeOf(SIGNED, image.pinned, [registry.host])).status).toBe('pass');
    expect((await outcomeOf(SIGNED, named, ['127.0.0.0/8', '::1'])).status).toBe('pass');
  });

  test('cannot lead the server elsewhere by a signature repository, Rekor, a redirect or a token service', async () => {
    const { registry, image } = await signedImage();
    const reached = vi.fn((_, response) => response.end());
    const other = await listen(reached);
    const messageOf = async (entry) => (await outcomeOf(entry, image.pinned, [registry.host])).message;
    expect(await messageOf({ ...SIGNED, repository: `${other}/signatures` })).toContain(REFUSED);
    expect(await messageOf(signedBy(byKey(alice, { rekor: { url: `http://${other}`, pubkey: bob.pem } })))).toContain(
      REFUSED,
    );
    for (const [status, headers] of [
      [307, { location: `http://${other}/` }],
      [401, { 'www-authenticate': `Bearer realm="http://${other}/"` }],
    ]) {
      registry.intercept = ({ url }, response) => url.includes('/tenant/') && response.writeHead(status, headers).end();
      expect(await messageOf({ ...SIGNED, repository: `${registry.host}/tenant` })).toContain(REFUSED);
    }
    expect(reached).not.toHaveBeenCalled();
  });

  test('cannot name a private TUF mirror', async () => {
    const { registry, image } = await signedImage();
    const reached = vi.fn((_, response) => response.end());
    const url = `http://${await listen(reached)}`;
    const outbound = new OutboundClient({ namespacedPolicyHosts: [registry.host] });
    const { signatures } = portsWith({ send: (request) => outbound.send(request) });
    for (const tuf of [{ mirror: url }, { mirror: url, rootUrl: url }]) {
      const signer = { scheme: 'cosign', formats: ['tags'], key: alice.pem, rekorUrl: url, tuf };
      await expect(signatures.verify({ reference: image.pinned, confinedTo: 'shop', signer })).rejects.toThrow(REFUSED);
    }
    expect(reached).not.toHaveBeenCalled();
  });
});

describe('an image that is named by its tag', () => {
  const skipping = { ...SIGNED, skipImageReferences: ['*/debug:v1'] };

  test('stays skipped in both webhooks, also where another entry pins it', async () => {
    const { tagged, digest } = (await startRegistry()).image('debug');
    const ports = { images: portsWith() };
    expect(statuses(await run(verifying(skipping), podOf(tagged), { ports }))).toEqual(['skip', 'skip']);
    const pinned = await run(verifying([skipping, { required: false }]), podOf(tagged), { ports });
    expect(pinned.patched.spec.containers[0].image).toBe(`${tagged}@${digest}`);
    expect(statuses(pinned)).toEqual(['skip', 'pass', 'pass']);
  });

  test('lends its exemption to no other digest', async () => {
    const registry = await startRegistry();
    const other = registry.image('debug', { other: true });
    const { tagged } = registry.image('debug');
    const evaluation = await run(verifying(skipping), podOf(`${tagged}@${other.digest}`), {
      ports: { images: portsWith() },
    });
    expect(statuses(evaluation)).toEqual(['fail', 'fail']);
  });

  test('does not leave imageReferences by gaining a digest', async () => {
    const { tagged, digest } = (await startRegistry()).image();
    const object = pod(podOf(`${tagged}@${digest}`).spec);
    const checked = verifying({ ...SIGNED, imageReferences: ['*/app:v*'] });
    expect(statuses(await run(checked, object, { ports: { images: portsWith() } }))).toEqual(['fail', 'fail']);
  });
});
