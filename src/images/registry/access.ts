import type { Resource } from '../../kube/resource.ts';
import { CREDENTIAL_PROVIDERS, type ImageQuery } from '../../runtime/image-ports.ts';
import { messageOf } from '../../values/errors.ts';
import { valueAt } from '../../values/json.ts';
import { AccessDenied, Outage, Rejection } from '../rejection.ts';
import type { ImageSettings } from '../settings.ts';
import { parseConfig } from '../untrusted-json.ts';
import { findAuth, fromDockerConfig, type Credential } from './docker-config.ts';
import type { RepositoryAddress } from './location.ts';

const MAX_PULL_SECRETS = 16;

interface SecretRef {
  readonly namespace: string;
  readonly name: string;
  readonly optional: boolean;
}

/** Names the credentials that a query may use. What is cached under one access is never served under another. */
export interface Access {
  readonly secrets: readonly SecretRef[];
  readonly providers: readonly string[];
  readonly insecure: boolean;
  readonly namespaced: boolean;
}

export function accessOf(query: Omit<ImageQuery, 'reference'>, settings: ImageSettings): Access {
  const { credentials, pullSecrets = [], confinedTo } = query;
  const isConfined = confinedTo !== undefined;
  const refer = (text: string, optional: boolean): SecretRef => {
    const [name = '', namespace] = text.split('/').toReversed();
    return { namespace: namespace || (confinedTo ?? settings.namespace), name, optional };
  };
  const secrets = [
    ...(credentials?.secrets ?? []).map((name) => refer(name, false)),
    ...pullSecrets.slice(0, MAX_PULL_SECRETS).map((name) => refer(name, true)),
    ...(isConfined ? [] : (settings.pullSecrets ?? [])).map((name) => refer(name, false)),
  ];
  const foreign = isConfined && secrets.find(({ namespace }) => namespace !== confinedTo);
  if (foreign) {
    throw new Rejection(`a policy in namespace ${confinedTo} may not use a Secret of namespace ${foreign.namespace}`);
  }
  return {
    secrets,
    providers: isConfined
      ? []
      : [...new Set([...(settings.providers ?? CREDENTIAL_PROVIDERS), ...(credentials?.providers ?? [])])],
    insecure: Boolean(credentials?.allowInsecureRegistry || settings.allowInsecureRegistry),
    namespaced: isConfined,
  };
}

/**
 * Lists the places that may hold a credential for the repository, in order. Each is read only if those before it are
 * refused, and throws an AccessDenied to say why it could not be used.
 */
export function storedCredentials(
  location: RepositoryAddress,
  { secrets, providers }: Access,
  settings: ImageSettings,
): (() => Promise<Credential | undefined>)[] {
  const { env = process.env } = settings;
  const sources = secrets.map((ref) => () => fromSecret(ref, location, settings));
  if (providers.includes('default')) sources.push(() => fromDockerConfig(location, env));
  if (providers.includes('github') && location.host === 'ghcr.io' && env.GITHUB_TOKEN) {
    sources.push(async () => ({ username: env.GITHUB_ACTOR ?? 'unset', password: env.GITHUB_TOKEN }));
  }
  return sources;
}

async function fromSecret(
  { namespace, name, optional }: SecretRef,
  location: RepositoryAddress,
  settings: ImageSettings,
): Promise<Credential | undefined> {
  let secret: Resource | undefined;
  try {
    secret = await settings.getSecret(namespace, name);
  } catch (error) {
    if (optional) return undefined;
    throw new Outage(`failed to read the Secret ${namespace}/${name}: ${messageOf(error)}`);
  }
  if (!secret && !optional) throw new AccessDenied(`there is no Secret ${namespace}/${name}`);
  const read = (key: string): ReturnType<typeof parseConfig> =>
    parseConfig(Buffer.from(String(valueAt(secret, ['data', key]) ?? ''), 'base64'));
  return findAuth(read('.dockerconfigjson').auths ?? read('.dockercfg'), location);
}
