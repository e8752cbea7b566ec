import { createPublicKey } from 'node:crypto';
import { Readable } from 'node:stream';
import { defaultProvider } from '@aws-sdk/credential-provider-node';
import aws4 from 'aws4';
import type { KmsKeyName } from '../../rules/classic/verify-images/kms-uri.ts';
import type { JsonObject } from '../../values/json.ts';
import type { Credential } from '../registry/docker-config.ts';
import { parametersOf, textAt, type CloudApi, type KmsKey } from './api.ts';

interface Call {
  readonly service: 'ecr' | 'kms';
  readonly region: string;
  readonly url: string;
  readonly target: string;
  readonly input: JsonObject;
}

interface SdkRequest {
  readonly method: 'GET' | 'POST';
  readonly protocol: string;
  readonly hostname: string;
  readonly port?: number;
  readonly path: string;
  readonly query?: Record<string, string>;
  readonly headers: Record<string, string>;
  readonly body?: string;
}

/** `host` is `ACCOUNT.dkr.ecr.REGION.amazonaws.com`, or its FIPS or dual-stack form. */
export async function registryCredential(api: CloudApi, host: string): Promise<Credential> {
  const [, fips = '', region = '', domain = ''] = /ecr(-fips)?\.([^.]+)\.(.+)$/.exec(host) ?? [];
  const endpoint = domain.startsWith('on.')
    ? `ecr${fips}.${region}.${domain.replace('on', 'api')}`
    : `${fips ? 'ecr-fips' : 'api.ecr'}.${region}.${domain}`;
  const answer = await call(api, {
    service: 'ecr',
    region,
    url: configuredUrl('ECR') ?? `https://${endpoint}`,
    target: 'AmazonEC2ContainerRegistry_V20150921.GetAuthorizationToken',
    input: {},
  });
  const token = Buffer.from(textAt(answer, 'authorizationData', 0, 'authorizationToken'), 'base64').toString();
  const [username, ...password] = token.split(':');
  return { username, password: password.join(':') };
}

export async function publicKey(api: CloudApi, name: KmsKeyName): Promise<KmsKey> {
  const region = name.region ?? configuredRegion();
  if (!region) throw new Error('the region is unknown: name the key by its ARN, or set AWS_REGION');
  const usualUrl = `https://kms.${region}.amazonaws.com${region.startsWith('cn-') ? '.cn' : ''}`;
  const answer = await call(api, {
    service: 'kms',
    region,
    url: name.endpoint ? `https://${name.endpoint}` : (configuredUrl('KMS') ?? usualUrl),
    target: 'TrentService.GetPublicKey',
    input: { KeyId: name.key },
  });
  const key = createPublicKey({ key: Buffer.from(textAt(answer, 'PublicKey'), 'base64'), format: 'der', type: 'spki' });
  return {
    key: key.export({ type: 'spki', format: 'pem' }).toString(),
    // cosign signs with the first algorithm that the key offers.
    ...parametersOf(textAt(answer, 'SigningAlgorithms', 0)),
  };
}

async function call(api: CloudApi, { service, region, url, target, input }: Call): Promise<JsonObject> {
  const clientConfig = { region: configuredRegion() ?? region, maxAttempts: 1, requestHandler: sdkTransport(api) };
  const credentials = await defaultProvider({ clientConfig })();
  const { host, pathname: path } = new URL(url);
  const body = JSON.stringify(input);
  const headers = { 'Content-Type': 'application/x-amz-json-1.1', 'X-Amz-Target': target };
  const signed = aws4.sign({ service, region, host, path, method: 'POST', headers, body }, credentials);
  const texts = Object.entries(signed.headers ?? {}).map(([name, value]) => [name, String(value)]);
  return api.json({ url, method: 'POST', headers: Object.fromEntries(texts), body });
}

/** The SDK calls STS through this. */
function sdkTransport(api: CloudApi): Record<string, unknown> {
  return {
    async handle({ method, protocol, hostname, port, path, query, headers, body }: SdkRequest) {
      const url = new URL(path, `${protocol}//${hostname}${port ? `:${port}` : ''}`);
      url.search = new URLSearchParams(query).toString();
      const answer = await api.send({ url: url.href, method, headers, body });
      return { response: { statusCode: answer.status, headers: answer.headers, body: Readable.from([answer.body]) } };
    },
  };
}

function configuredRegion(): string | undefined {
  return process.env.AWS_REGION || process.env.AWS_DEFAULT_REGION || undefined;
}

function configuredUrl(service: string): string | undefined {
  return process.env[`AWS_ENDPOINT_URL_${service}`] || process.env.AWS_ENDPOINT_URL || undefined;
}
