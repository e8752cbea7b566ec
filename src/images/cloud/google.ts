import { gaxios, GoogleAuth } from 'google-auth-library';
import type { KmsKeyName } from '../../rules/classic/verify-images/kms-uri.ts';
import { valueAt } from '../../values/json.ts';
import type { Credential } from '../registry/docker-config.ts';
import { parametersOf, textAt, type CloudApi, type KmsKey } from './api.ts';

const KMS_URL = 'https://cloudkms.googleapis.com/v1';
const EVERY_URL = [/./];

interface LibraryClient {
  readonly transporter: gaxios.Gaxios;
  readonly stsCredential?: LibraryClient;
  readonly sourceClient?: LibraryClient;
}

export async function registryCredential(api: CloudApi): Promise<Credential> {
  return { username: 'oauth2accesstoken', password: await accessToken(api) };
}

export async function publicKey(api: CloudApi, { key, version }: KmsKeyName): Promise<KmsKey> {
  const headers = { authorization: `Bearer ${await accessToken(api)}` };
  const newestVersion = async (): Promise<string> => {
    // cosign chooses the version that it signs with by this same query.
    const query = new URLSearchParams({ filter: 'state=ENABLED', orderBy: 'name desc' });
    const answer = await api.json({ url: `${KMS_URL}/${key}/cryptoKeyVersions?${query}`, headers });
    const number = /\d+$/.exec(String(valueAt(answer, ['cryptoKeyVersions', 0, 'name'])))?.[0];
    if (!number) throw new Error('the key has no enabled version');
    return number;
  };
  const url = `${KMS_URL}/${key}/cryptoKeyVersions/${version ?? (await newestVersion())}/publicKey`;
  const answer = await api.json({ url, headers });
  return { key: textAt(answer, 'pem'), ...parametersOf(textAt(answer, 'algorithm')) };
}

async function accessToken(api: CloudApi): Promise<string> {
  // The library calls the metadata service through this shared client, which would send that call to HTTPS_PROXY.
  gaxios.instance.defaults.noProxy = EVERY_URL;
  const auth = new GoogleAuth({
    scopes: 'https://www.googleapis.com/auth/cloud-platform',
    // No call here needs a project. Without one, the library would run gcloud to find it.
    projectId: 'unused',
  });
  routeThrough(api, (await auth.getClient()) as unknown as LibraryClient);
  const token = await auth.getAccessToken();
  if (!token) throw new Error('no access token was issued');
  return token;
}

/** The library has an option for the transport, but does not pass it on to the clients for federation and impersonation. */
function routeThrough(api: CloudApi, { transporter, stsCredential, sourceClient }: LibraryClient): void {
  Object.assign(transporter.defaults, { fetchImplementation: fetchThrough(api), noProxy: EVERY_URL });
  for (const nested of [stsCredential, sourceClient]) if (nested) routeThrough(api, nested);
}

function fetchThrough(api: CloudApi): typeof fetch {
  return async (url, options) => {
    const request = new Request(url, { method: options?.method, headers: options?.headers, body: options?.body });
    const { status, headers, body } = await api.send({
      url: request.url,
      method: request.method as 'GET' | 'POST',
      headers: Object.fromEntries(request.headers),
      body: (await request.text()) || undefined,
    });
    return new Response(body.toString(), { status, headers: { 'content-type': String(headers['content-type']) } });
  };
}
