// The vendors' real libraries log in to stand-ins that follow the clouds' API references. Every name that a client
// asks for is served by one loopback server, and each library is pointed at that server for its metadata service.
import { constants, sign } from 'node:crypto';
import dns from 'node:dns';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { OutboundClient } from '../../src/cluster/outbound.ts';
import { offlineImagePorts } from '../../src/io/image-ports.ts';
import { on, policy as celPolicy, run as runCel } from '../cel-kinds/harness.ts';
import { outcomes, run } from '../classic/harness.ts';
import {
  base64,
  byKey,
  failing,
  judge,
  keyPair,
  podOf,
  portsWith,
  signedBy,
  signImage,
  simplePayload,
  verifying,
} from './harness.ts';
import { listen, startRegistry } from './registry.ts';

const key = keyPair();
const SIGNED = signedBy(byKey(key));
const ECR = '123456789012.dkr.ecr.eu-west-1.amazonaws.com';
const GCP_KEY = 'projects/p/locations/global/keyRings/r/cryptoKeys/k';
const outbound = new OutboundClient();

const folder = mkdtempSync(join(tmpdir(), 'thyra-cloud-'));
const file = (name, text) => writeFileSync(join(folder, name), text) ?? join(folder, name);
const setEnv = (values) => Object.entries(values).forEach(([name, value]) => vi.stubEnv(name, value));
afterAll(() => rmSync(folder, { recursive: true }));

let registry, image, standIn, routes, calls, images;

/** Serves the registry's content to whoever has `authorization`. */
const privateRegistry =
  (authorization, challenge) =>
  ({ path, headers }) => {
    if (headers.authorization !== authorization) return [401, {}, { 'www-authenticate': challenge }];
    return registry.content.has(path) ? [200, registry.content.get(path)] : [404, {}];
  };

beforeEach(async () => {
  const inherited = Object.keys(process.env).filter((name) =>
    /^(?:AWS|AZURE|GOOGLE|GCE|GCLOUD|CLOUDSDK|VAULT|IDENTITY|MSI|IMDS)_/.test(name),
  );
  setEnv(Object.fromEntries(inherited.map((name) => [name, undefined])));
  // A library that went round Thyra's client would look a real name up. That fails here, before anything is sent.
  const { lookup } = dns;
  vi.spyOn(dns, 'lookup').mockImplementation((name, ...rest) =>
    name === '127.0.0.1'
      ? lookup(name, ...rest)
      : process.nextTick(rest.at(-1), new Error(`${name} is not a stand-in`)),
  );
  registry = await startRegistry();
  image = registry.image();
  signImage(registry, image, key);
  [routes, calls] = [{}, []];
  standIn = await listen(async (request, response) => {
    const { pathname: path, searchParams: query } = new URL(request.url, 'http://any');
    const body = (await request.toArray()).join('');
    const place = `${request.headers['x-host'] ?? 'metadata'}${path}`;
    calls.push(place);
    const route = Object.entries(routes).find(([prefix]) => place.startsWith(prefix))?.[1];
    const asked = { path, query, body, form: new URLSearchParams(body), headers: request.headers };
    const [status, answer, headers] = route?.(asked) || [403, { error: { message: 'not allowed' } }];
    response.writeHead(status, { 'content-type': 'application/json', 'metadata-flavor': 'Google', ...headers });
    response.end(typeof answer === 'string' ? answer : JSON.stringify(answer));
  });
  setEnv({
    HOME: folder,
    AWS_EC2_METADATA_DISABLED: 'true',
    AWS_EC2_METADATA_SERVICE_ENDPOINT: `http://${standIn}`,
    METADATA_SERVER_DETECTION: 'none',
    GCE_METADATA_HOST: standIn,
    AZURE_POD_IDENTITY_AUTHORITY_HOST: `http://${standIn}`,
  });
  images = portsWith({ send });
});

afterEach(() => {
  vi.restoreAllMocks();
  vi.unstubAllEnvs();
  vi.useRealTimers();
});

function send(request) {
  const { host, pathname, search } = new URL(request.url);
  if (host === registry.host) return outbound.send(request);
  const headers = { ...request.headers, 'x-host': host };
  return outbound.send({ ...request, url: `http://${standIn}${pathname}${search}`, headers });
}

const judgeAt = (host, entry = SIGNED, ports = images) => judge(entry, { tagged: `${host}/app:v1` }, ports);

function irsa(host = ECR, api = 'api.ecr.eu-west-1.amazonaws.com') {
  setEnv({
    AWS_ROLE_ARN: 'arn:aws:iam::123456789012:role/thyra',
    AWS_WEB_IDENTITY_TOKEN_FILE: file('aws-token', 'pod-token'),
    AWS_REGION: 'eu-west-1',
  });
  const credentials = `<AccessKeyId>ROLE</AccessKeyId><SecretAccessKey>s</SecretAccessKey><SessionToken>session</SessionToken><Expiration>2100-01-01T00:00:00Z</Expiration>`;
  const action = 'AssumeRoleWithWebIdentity';
  routes['sts.eu-west-1.amazonaws.com'] = ({ form }) =>
    form.get('WebIdentityToken') === 'pod-token'
      ? [
          200,
          `<${action}Response><${action}Result><Credentials>${credentials}</Credentials></${action}Result></${action}Response>`,
        ]
      : [
          403,
          '<ErrorResponse><Error><Code>AccessDenied</Code><Message>Not authorized</Message></Error></ErrorResponse>',
        ];
  routes[api] = ({ headers }) =>
    /Credential=ROLE\/\d+\/eu-west-1\/ecr\//.test(headers.authorization) &&
    headers['x-amz-security-token'] === 'session' && [
      200,
      { authorizationData: [{ authorizationToken: base64('AWS:password') }] },
    ];
  routes[host] = privateRegistry(`Basic ${base64('AWS:password')}`, 'Basic realm="ecr"');
}

function gkeIdentity() {
  setEnv({ METADATA_SERVER_DETECTION: 'assume-present' });
  routes['metadata/computeMetadata/v1/instance/service-accounts/default/token'] = ({ headers }) =>
    headers['metadata-flavor'] === 'Google' && [200, { access_token: 'google', expires_in: 3600 }];
}

function artifactRegistry(host = 'europe-docker.pkg.dev') {
  routes[`${host}/v2/token`] = ({ headers }) =>
    headers.authorization === `Basic ${base64('oauth2accesstoken:google')}` && [200, { token: 'pull' }];
  routes[host] = privateRegistry('Bearer pull', `Bearer realm="https://${host}/v2/token"`);
  return host;
}

function aksIdentity() {
  setEnv({
    AZURE_CLIENT_ID: 'client',
    AZURE_TENANT_ID: 'tenant',
    AZURE_FEDERATED_TOKEN_FILE: file('azure-token', 'pod-token\n'),
    AZURE_AUTHORITY_HOST: 'https://login.microsoftonline.com/',
  });
  routes['login.microsoftonline.com/tenant/oauth2/v2.0/token'] = ({ form }) =>
    form.get('client_assertion') === 'pod-token'
      ? [200, { access_token: `for ${form.get('scope')}`, token_type: 'Bearer', expires_in: 3600 }]
      : [400, { error: 'invalid_client', error_description: 'AADSTS70021: No matching federated identity record' }];
}

function acr(host = 'shop.azurecr.io') {
  routes[`${host}/oauth2/exchange`] = ({ form }) =>
    form.get('grant_type') === 'access_token' &&
    form.get('access_token').startsWith('for https://containerregistry.azure.net') &&
    form.get('service') === host && [200, { refresh_token: 'refresh' }];
  routes[`${host}/oauth2/token`] = ({ form }) =>
    form.get('grant_type') === 'refresh_token' &&
    form.get('scope') === 'repository:app:pull' &&
    form.get('service') === host &&
    form.get('refresh_token') === 'refresh' && [200, { access_token: 'pull' }];
  routes[host] = privateRegistry('Bearer pull', `Bearer realm="https://${host}/oauth2/token",service="${host}"`);
  return host;
}

describe('a policy that names no provider logs in', () => {
  test.each([
    [ECR, 'api.ecr.eu-west-1.amazonaws.com'],
    ['123456789012.dkr-ecr.eu-west-1.on.aws', 'ecr.eu-west-1.api.aws'],
    ['123456789012.dkr.ecr-fips.eu-west-1.amazonaws.com', 'ecr-fips.eu-west-1.amazonaws.com'],
  ])("to %s with a service account's role, once", async (host, api) => {
    irsa(host, api);
    expect(await judgeAt(host)).toMatchObject({ status: 'pass' });
    await images.signatures.resolve({ reference: `${host}/other:v1` });
    expect(calls.filter((place) => place === `${api}/`)).toHaveLength(1);
  });

  test('to ECR with EKS Pod Identity', async () => {
    irsa();
    setEnv({
      AWS_WEB_IDENTITY_TOKEN_FILE: undefined,
      AWS_CONTAINER_CREDENTIALS_FULL_URI: `http://${standIn}/v1/credentials`,
      AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE: file('agent-token', 'pod-token'),
    });
    const credentials = {
      AccessKeyId: 'ROLE',
      SecretAccessKey: 's',
      Token: 'session',
      Expiration: '2100-01-01T00:00:00Z',
    };
    routes['metadata/v1/credentials'] = ({ headers }) => headers.authorization === 'pod-token' && [200, credentials];
    expect(await judgeAt(ECR)).toMatchObject({ status: 'pass' });
  });

  test("to Artifact Registry through GKE's metadata service, which it does not ask through a proxy", async () => {
    gkeIdentity();
    const proxy = vi.fn((_, response) => response.writeHead(403).end());
    setEnv({ HTTPS_PROXY: `http://${await listen(proxy)}`, NO_PROXY: '', no_proxy: '' });
    expect(await judgeAt(artifactRegistry())).toMatchObject({ status: 'pass' });
    expect(proxy).not.toHaveBeenCalled();
  });

  test('to gcr.io by workload identity federation', async () => {
    const config = {
      type: 'external_account',
      audience: '//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/p/providers/k',
      subject_token_type: 'urn:ietf:params:oauth:token-type:jwt',
      token_url: `http://${standIn}/v1/token`,
      credential_source: { file: file('google-token', 'pod-token') },
    };
    setEnv({ GOOGLE_APPLICATION_CREDENTIALS: file('google.json', JSON.stringify(config)) });
    // Only a request that went through Thyra's own client is filed under its host.
    routes[`${standIn}/v1/token`] = ({ form }) =>
      form.get('subject_token') === 'pod-token' && [200, { access_token: 'google', expires_in: 3600 }];
    expect(await judgeAt(artifactRegistry('gcr.io'))).toMatchObject({ status: 'pass' });
  });

  test('to ACR by workload identity', async () => {
    aksIdentity();
    expect(await judgeAt(acr())).toMatchObject({ status: 'pass' });
  });

  test("to ACR with the node's managed identity", async () => {
    routes['metadata/metadata/identity/oauth2/token'] = ({ query, headers }) =>
      headers.metadata === 'true' && [
        200,
        { access_token: `for ${query.get('resource')}`, expires_on: 4e9, token_type: 'Bearer' },
      ];
    expect(await judgeAt(acr())).toMatchObject({ status: 'pass' });
  });
});

describe('a failed login names its cause', () => {
  test('where there is no identity, or it is refused', async () => {
    expect(await judgeAt(artifactRegistry())).toMatchObject(
      failing('the Google Cloud login failed: Could not load the default credentials'),
    );
    irsa();
    aksIdentity();
    ['aws-token', 'azure-token'].forEach((name) => file(name, 'another-token'));
    expect(await judgeAt(ECR)).toMatchObject(failing('(status 401); the AWS login failed: Not authorized'));
    expect(await judgeAt(acr())).toMatchObject(failing('AADSTS70021'));
  });

  test('where the identity lacks the right, in a CEL policy too', async () => {
    irsa();
    routes[ECR] = privateRegistry('nobody', 'Basic realm="ecr"');
    const outcome = await judgeCel({ data: key.pem }, `${ECR}/app@${image.digest}`);
    expect(outcome).toMatchObject(failing('cloud identity may not read this repository'));
  });

  test('and is an error, not a failure, where the login service is down', async () => {
    irsa();
    routes['sts.eu-west-1.amazonaws.com'] = () => [505, {}];
    expect(await judgeAt(ECR)).toMatchObject({ status: 'error', message: expect.stringContaining('status 505') });
  });

  test('where a credential helper is missing or fails', async () => {
    routes['private.test'] = privateRegistry('nobody', 'Basic realm="r"');
    file('config.json', '{"credsStore":"sample"}');
    const ports = portsWith({ send, env: { DOCKER_CONFIG: folder, PATH: folder } });
    expect(await judgeAt('private.test', SIGNED, ports)).toMatchObject(failing('credential-sample is not on PATH'));
    writeFileSync(join(folder, 'docker-credential-sample'), '#!/bin/sh\necho keyring is locked; exit 1', {
      mode: 0o755,
    });
    expect(await judgeAt('private.test', SIGNED, ports)).toMatchObject(failing('sample failed: keyring is locked'));
  });
});

test("the server's identity is not used for a tenant, another host, a public image, or unverified TLS", async () => {
  const bucket = '123456789012.dkr.ecr.s3.amazonaws.com';
  irsa();
  routes[bucket] = routes[ECR];
  routes['gcr.io'] = privateRegistry(undefined);
  const asking = { ...SIGNED, imageRegistryCredentials: { providers: ['amazon'] } };
  const tenant = await run(verifying(asking, {}, { namespace: 'shop' }), podOf(`${ECR}/app:v1`), { ports: { images } });
  expect(outcomes(tenant)[0]).toMatchObject(failing('access is denied'));
  expect(await judgeAt(bucket)).toMatchObject(failing('access is denied'));
  expect(await judgeAt('gcr.io')).toMatchObject({ status: 'pass' });
  expect(await judgeAt(ECR, SIGNED, portsWith({ send, providers: [] }))).toMatchObject(failing('access is denied'));
  expect(await judgeAt(ECR, SIGNED, portsWith({ send, allowInsecureRegistry: true }))).toMatchObject(
    failing('not used while insecure registries are allowed'),
  );
  expect(calls.filter((place) => !place.includes('/v2/app/'))).toEqual([]);
});

const byKms = (kms) => signedBy({ keys: { kms, rekor: { ignoreTlog: true } } });

async function judgeCel(cosignKey, reference) {
  const checked = celPolicy('ImageValidatingPolicy', {
    matchConstraints: on('pods'),
    attestors: [{ name: 'a', cosign: { key: cosignKey, ctlog: { insecureIgnoreTlog: true } } }],
    validations: [{ expression: 'images.containers.all(i, verifyImageSignatures(i, [attestors.a]) > 0)' }],
  });
  return (await runCel(checked, podOf(reference), { ports: { images } })).results[0].outcome;
}

describe('a key in a KMS', () => {
  function cloudKms(versions) {
    gkeIdentity();
    routes[`cloudkms.googleapis.com/v1/${GCP_KEY}/cryptoKeyVersions`] = ({ path, query, headers }) => {
      if (headers.authorization !== 'Bearer google') return false;
      if (path.endsWith('/publicKey')) return [200, versions[path.split('/').at(-2) - 1]];
      const newest = { name: `${GCP_KEY}/cryptoKeyVersions/${versions.length}` };
      return (
        query.get('filter') === 'state=ENABLED' &&
        query.get('orderBy') === 'name desc' && [200, { cryptoKeyVersions: [newest] }]
      );
    };
  }

  test('is fetched once, and a rotation counts within five minutes, whatever is cached', async () => {
    const versions = [{ pem: key.pem, algorithm: 'EC_SIGN_P256_SHA256' }];
    const entry = byKms(`gcpkms://${GCP_KEY}`);
    cloudKms(versions);
    expect(await judge(entry, image, images)).toMatchObject({ status: 'pass' });
    expect(await judgeCel({ kms: `gcpkms://${GCP_KEY}` }, image.tagged)).toMatchObject({ status: 'pass' });
    expect(calls.filter((place) => place.endsWith('/publicKey'))).toHaveLength(1);
    versions.push({ ...versions[0], pem: keyPair().pem });
    vi.setSystemTime(Date.now() + 5 * 60_000);
    expect(await judge(entry, image, images)).toMatchObject(failing('invalid signature'));
    expect(await judge(byKms(`gcpkms://${GCP_KEY}/versions/1`), image, images)).toMatchObject({ status: 'pass' });
  });

  test('brings its own hash and padding', async () => {
    const rsa = keyPair('rsa', { modulusLength: 2048 });
    cloudKms([{ pem: rsa.pem, algorithm: 'RSA_SIGN_PSS_4096_SHA512' }]);
    const payload = simplePayload(image.digest);
    const padded = { key: rsa.privateKey, padding: constants.RSA_PKCS1_PSS_PADDING, saltLength: 64 };
    const signature = base64(sign('sha512', Buffer.from(payload), padded));
    registry.addLayer(image, 'sig', payload, { 'dev.cosignproject.cosign/signature': signature });
    expect(await judge(byKms(`gcpkms://${GCP_KEY}`), image, images)).toMatchObject({ status: 'pass' });
  });

  test('comes from Key Vault as a JSON web key', async () => {
    const large = keyPair('ec', { namedCurve: 'P-384' });
    signImage(registry, image, large, { hash: 'sha384' });
    aksIdentity();
    routes['shop.vault.azure.net/keys/release/'] = ({ headers }) =>
      headers.authorization === 'Bearer for https://vault.azure.net/.default' && [
        200,
        { key: { ...large.publicKey.export({ format: 'jwk' }), kty: 'EC-HSM', key_ops: ['sign', 'verify'] } },
      ];
    expect(await judge(byKms('azurekms://shop.vault.azure.net/release'), image, images)).toMatchObject({
      status: 'pass',
    });
    expect(await judgeCel({ kms: 'azurekms://shop.vault.azure.net/other' }, image.tagged)).toMatchObject(
      failing(
        'failed to fetch the key azurekms://shop.vault.azure.net/other: shop.vault.azure.net answered with status 403: not allowed',
      ),
    );
  });

  test('is not read for a namespaced policy, even from the cache, nor without --registry', async () => {
    cloudKms([{ pem: key.pem, algorithm: 'EC_SIGN_P256_SHA256' }]);
    const entry = byKms(`gcpkms://${GCP_KEY}`);
    const signer = { scheme: 'cosign', key: `gcpkms://${GCP_KEY}` };
    expect(() => offlineImagePorts({}).signatures.readSignedManifests({ signer, source: {} })).toThrow('--registry');
    expect((await judge(entry, image, images)).status).toBe('pass');
    const tenant = await run(verifying(entry, {}, { namespace: 'shop' }), podOf(image.tagged), { ports: { images } });
    expect(outcomes(tenant)[0]).toMatchObject(failing('a namespaced policy may not read a KMS'));
  });
});
