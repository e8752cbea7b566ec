// The real cosign signs with keys that it makes in a real Vault and in moto's KMS. Thyra knows only their URIs.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { on, policy as celPolicy } from '../../cel-kinds/harness.ts';
import { base64, podOf, signedBy, simplePayload, verifying } from '../../images/harness.ts';
import { listen } from '../../images/registry.ts';
import { freePort, startChild } from '../child.js';
import { program } from '../programs.js';
import { THYRA } from '../thyra.js';
import { startRegistry } from './registry.js';

let registry, vault, moto, env, unsigned;

const callVault = async (path, body) => {
  const headers = { 'x-vault-token': env.VAULT_TOKEN };
  const response = await fetch(`${env.VAULT_ADDR}/v1/${path}`, { method: 'POST', headers, body: JSON.stringify(body) });
  if (!response.ok) throw new Error(await response.text());
};

beforeAll(async () => {
  const [vaultPort, motoPort] = [await freePort(), await freePort()];
  env = {
    VAULT_ADDR: `http://127.0.0.1:${vaultPort}`,
    VAULT_TOKEN: 'root',
    AWS_ENDPOINT_URL: `http://127.0.0.1:${motoPort}`,
    AWS_REGION: 'eu-west-1',
    AWS_ACCESS_KEY_ID: 'test',
    AWS_SECRET_ACCESS_KEY: 'test',
    AWS_EC2_METADATA_DISABLED: 'true',
  };
  const dev = ['-dev', '-dev-no-store-token', '-dev-root-token-id=root', `-dev-listen-address=127.0.0.1:${vaultPort}`];
  vault = startChild(program('vault'), ['server', ...dev]);
  moto = startChild(program('moto_server'), ['-H', '127.0.0.1', '-p', String(motoPort)], {
    env: { ...process.env, ...env },
  });
  registry = await startRegistry();
  unsigned = await registry.push('app', 'unsigned');
  await vault.until(() => callVault('sys/mounts/transit', { type: 'transit' }));
  await moto.until(() => fetch(`${env.AWS_ENDPOINT_URL}/moto-api/`));
});

afterAll(() => Promise.all([vault?.kill(), moto?.kill(), registry?.stop()]));

async function cosign(args, changedEnv) {
  const { code, stderr } = await registry.run(program('cosign'), args, { ...env, ...changedEnv });
  if (code !== 0) throw new Error(stderr);
}

/** cosign asks KMS to sign a digest. Unlike AWS, moto hashes that again, so this front gives it the payload instead. */
const motoSigning = (payload) =>
  listen(async (request, response) => {
    const input = JSON.parse(Buffer.concat(await request.toArray()));
    const { authorization, 'content-type': type, 'x-amz-target': target } = request.headers;
    const answer = await fetch(env.AWS_ENDPOINT_URL, {
      method: 'POST',
      headers: { authorization, 'content-type': type, 'x-amz-target': target },
      body: JSON.stringify(input.Message ? { ...input, Message: base64(payload), MessageType: 'RAW' } : input),
    });
    response.writeHead(answer.status, { 'content-type': type }).end(await answer.text());
  });

async function signedWith(uri, tag) {
  const image = await registry.push('app', tag);
  const offline = ['--use-signing-config=false', '--new-bundle-format=false', '--tlog-upload=false'];
  const payload = simplePayload(image.digest);
  const args = [
    'sign',
    '-y',
    `--key=${uri}`,
    `--payload=${registry.write('payload', payload)}`,
    ...offline,
    image.pinned,
  ];
  await cosign(args, { AWS_ENDPOINT_URL: `http://${await motoSigning(payload)}` });
  return image;
}

/** Applies a policy of each language, and gives their distinct results and messages for each image. */
async function apply(kms, images, changedEnv) {
  const classic = verifying({ ...signedBy({ keys: { kms, rekor: { ignoreTlog: true } } }), required: false });
  const cel = celPolicy('ImageValidatingPolicy', {
    matchConstraints: on('pods'),
    attestors: [{ name: 'a', cosign: { key: { kms }, ctlog: { insecureIgnoreTlog: true } } }],
    validations: [{ expression: 'images.containers.all(i, verifyImageSignatures(i, [attestors.a]) > 0)' }],
  });
  classic.spec.rules[0].verifyImages[0].verifyDigest = false;
  const pods = images.map(({ pinned, tag }) => ({ ...podOf(pinned), metadata: { name: tag } }));
  const write = (name, documents) => registry.write(name, documents.map((one) => JSON.stringify(one)).join('\n---\n'));
  const args = ['apply', write('policies.yaml', [classic, cel]), '-r', write('pods.yaml', pods), '--registry'];
  const flags = ['--policy-report', '--output-format=json'];
  const { stdout, stderr } = await registry.run(process.execPath, [THYRA, ...args, ...flags], {
    ...env,
    ...changedEnv,
  });
  expect(stdout, stderr).toContain('results');
  return JSON.parse(stdout).results.map(
    ({ resources: [{ name }], result, message }) => `${name} ${result}: ${message}`,
  );
}

const verdicts = (lines) => lines.map((line) => line.split(':')[0]).toSorted();

test.each([
  ['hashivault://release', 'vault'],
  ['awskms:///alias/release', 'aws'],
])('%s verifies what cosign signed with it, in both languages', async (uri, tag) => {
  await cosign(['generate-key-pair', `--kms=${uri}`]);
  const lines = await apply(uri, [await signedWith(uri, tag), unsigned]);
  expect(verdicts(lines), lines.join('\n')).toEqual(
    [`${tag} pass`, `${tag} pass`, 'unsigned fail', 'unsigned fail'].toSorted(),
  );
});

test.each(['rsa-2048', 'ed25519'])(
  "Vault's newest version of a key of type %s is the one that counts",
  async (type) => {
    const uri = `hashivault://${type}`;
    await callVault(`transit/keys/${type}`, { type });
    const old = await signedWith(uri, 'old');
    await callVault(`transit/keys/${type}/rotate`, {});
    const lines = await apply(uri, [old, await signedWith(uri, 'new')]);
    expect(verdicts(lines), lines.join('\n')).toEqual(['new pass', 'new pass', 'old fail', 'old fail']);
  },
);

test('a refused token, an unknown key and a missing identity are named as the cause', async () => {
  const failing = (cause) => Array(2).fill(expect.stringMatching(new RegExp(`^unsigned fail.*${cause}`, 's')));
  expect(await apply('hashivault://release', [unsigned], { VAULT_TOKEN: 'stale' })).toEqual(
    failing('permission denied'),
  );
  expect(await apply('awskms:///alias/absent', [unsigned])).toEqual(failing('NotFoundException'));
  const google = 'gcpkms://projects/p/locations/global/keyRings/r/cryptoKeys/k';
  expect(await apply(google, [unsigned])).toEqual(failing('Could not load the default credentials'));
  expect(await apply('azurekms://shop.vault.azure.net/k', [unsigned], { AZURE_CLIENT_SECRET: 'secret' })).toEqual(
    failing('AZURE_TENANT_ID'),
  );
});

test("no cloud's library is loaded for a policy that needs none", async () => {
  const policy = registry.write('policy.yaml', verifying(signedBy({ keys: { kms: 'hashivault://release' } })));
  const args = [THYRA, 'apply', policy, '-r', registry.write('pod.yaml', podOf(unsigned.pinned)), '--registry'];
  const { stderr: loaded } = await registry.run(process.execPath, args, { ...env, NODE_DEBUG: 'module' });
  expect(loaded).toContain('@sigstore');
  expect(loaded.match(/@aws-sdk|aws4|google-auth-library|@azure/g)).toBeNull();
});
