import { createPublicKey, type JsonWebKey } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import {
  ConfidentialClientApplication,
  ManagedIdentityApplication,
  type INetworkModule,
  type NetworkRequestOptions,
  type NetworkResponse,
} from '@azure/msal-node';
import type { KmsKeyName } from '../../rules/classic/verify-images/kms-uri.ts';
import type { Credential } from '../registry/docker-config.ts';
import { parseConfig } from '../untrusted-json.ts';
import { textAt, type CloudApi, type KmsKey } from './api.ts';

/** A token for this audience opens registries and nothing else. */
const REGISTRY_AUDIENCE = 'https://containerregistry.azure.net';

/** cosign chooses the hash by the key's curve or size. */
const HASHES = new Map<unknown, string>([
  ['secp384r1', 'sha384'],
  ['secp521r1', 'sha512'],
  [3072, 'sha384'],
  [4096, 'sha512'],
]);

/** A registry takes no Entra token itself, but exchanges one for a refresh token of its own. */
export async function registryCredential(api: CloudApi, host: string): Promise<Credential> {
  const form = { grant_type: 'access_token', service: host, access_token: await token(api, REGISTRY_AUDIENCE, host) };
  const answer = await api.json({
    url: `https://${host}/oauth2/exchange`,
    method: 'POST',
    headers: { 'content-type': 'application/x-www-form-urlencoded' },
    body: new URLSearchParams(form).toString(),
  });
  return { identityToken: textAt(answer, 'refresh_token') };
}

export async function publicKey(api: CloudApi, { endpoint = '', key: name, version }: KmsKeyName): Promise<KmsKey> {
  const audience = `https://${endpoint.slice(endpoint.indexOf('.') + 1)}`;
  const answer = await api.json({
    url: `https://${endpoint}/keys/${name}/${version ?? ''}?api-version=7.4`,
    headers: { authorization: `Bearer ${await token(api, audience, endpoint)}` },
  });
  const kty = textAt(answer, 'key', 'kty').replace(/-HSM$/, '');
  const key = createPublicKey({ key: { ...(answer.key as JsonWebKey), kty }, format: 'jwk' });
  const { namedCurve, modulusLength } = key.asymmetricKeyDetails ?? {};
  return {
    key: key.export({ type: 'spki', format: 'pem' }).toString(),
    hash: HASHES.get(namedCurve ?? modulusLength) ?? 'sha256',
  };
}

/** Uses workload identity or a client secret where the environment names one, and otherwise the managed identity. */
async function token(api: CloudApi, audience: string, host: string): Promise<string> {
  const { AZURE_CLIENT_ID: clientId, AZURE_TENANT_ID: tenant, AZURE_AUTHORITY_HOST: authorityHost } = process.env;
  const { AZURE_FEDERATED_TOKEN_FILE: tokenFile, AZURE_CLIENT_SECRET: clientSecret } = process.env;
  if (!tokenFile && !clientSecret) {
    const managedIdentityIdParams = clientId ? { userAssignedClientId: clientId } : undefined;
    const identity = new ManagedIdentityApplication({ managedIdentityIdParams });
    return (await identity.acquireToken({ resource: audience })).accessToken;
  }
  if (!clientId || !tenant) throw new Error('AZURE_CLIENT_ID and AZURE_TENANT_ID must both be set');
  const authority = new URL(tenant, authorityHost || authorityFor(host));
  const proof = tokenFile ? { clientAssertion: (await readFile(tokenFile, 'utf8')).trim() } : { clientSecret };
  const application = new ConfidentialClientApplication({
    auth: { clientId, authority: authority.href, knownAuthorities: [authority.host], ...proof },
    system: { networkClient: msalTransport(api) },
  });
  const result = await application.acquireTokenByClientCredential({ scopes: [`${audience}/.default`] });
  if (!result) throw new Error('no access token was issued');
  return result.accessToken;
}

function authorityFor(host: string): string {
  if (host.endsWith('.cn')) return 'https://login.chinacloudapi.cn';
  return `https://login.microsoftonline.${/\.(?:us|usgovcloudapi\.net)$/.test(host) ? 'us' : 'com'}`;
}

function msalTransport(api: CloudApi): INetworkModule {
  const sender =
    (method: 'GET' | 'POST') =>
    async <T>(url: string, options?: NetworkRequestOptions): Promise<NetworkResponse<T>> => {
      const { status, headers, body } = await api.send({ url, method, headers: options?.headers, body: options?.body });
      return { status, headers: headers as Record<string, string>, body: parseConfig(body) as T };
    };
  return { sendGetRequestAsync: sender('GET'), sendPostRequestAsync: sender('POST') };
}
