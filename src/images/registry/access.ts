import type { ImageQuery } from '../../runtime/image-ports.ts';
import { messageOf } from '../../values/errors.ts';
import { valueAt } from '../../values/json.ts';
import { Outage, Rejection } from '../rejection.ts';
import type { ImageSettings } from '../settings.ts';
import { parseConfig } from '../untrusted-json.ts';
import { findAuth, fromDockerConfig, fromHelper, type Credential } from './docker-config.ts';
import type { Location } from './location.ts';

const MAX_PULL_SECRETS = 16;

/** Each provider's helper program, and the only registries that it is asked about. */
const CLOUD_HELPERS = new Map([
  [
    'amazon',
    {
      helper: 'ecr-login',
      hosts: /^(?:public\.ecr\.aws|\d{12}\.dkr\.ecr(?:-fips)?\.[\w-]+\.amazonaws\.com(?:\.cn)?)$/,
    },
  ],
  ['google', { helper: 'gcr', hosts: /(?:^|\.)(?:gcr\.io|pkg\.dev)$/ }],
  ['azure', { helper: 'acr-env', hosts: /\.azurecr\.(?:io|cn|us)$/ }],
]);

interface SecretRef {
  readonly namespace: string;
  readonly name: string;
  readonly optional: boolean;
}

/** The credentials that a query may use, by name. What is cached under one access is never served under another. */
export interface Access {
  readonly secrets: readonly SecretRef[];
  readonly providers: readonly string[];
  readonly insecure: boolean;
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
    providers: isConfined ? [] : (credentials?.providers ?? ['default']),
    insecure: Boolean(credentials?.allowInsecureRegistry || settings.allowInsecureRegistry),
  };
}

/** Every credential that is meant for the repository, in order. Each is read only if those before it are refused. */
export async function* credentialsFor(
  location: Location,
  access: Access,
  settings: ImageSettings,
): AsyncGenerator<Credential> {
  for (const ref of access.secrets) {
    const credential = await fromSecret(ref, location, settings);
    if (credential) yield credential;
  }
  for (const provider of access.providers) {
    const credential = await fromProvider(provider, location, settings.env ?? process.env);
    if (credential) yield credential;
  }
}

async function fromSecret(
  ref: SecretRef,
  location: Location,
  settings: ImageSettings,
): Promise<Credential | undefined> {
  try {
    const secret = await settings.getSecret(ref.namespace, ref.name);
    const read = (key: string): ReturnType<typeof parseConfig> =>
      parseConfig(Buffer.from(String(valueAt(secret, ['data', key]) ?? ''), 'base64'));
    return findAuth(read('.dockerconfigjson').auths ?? read('.dockercfg'), location);
  } catch (error) {
    if (ref.optional) return undefined;
    throw new Outage(`failed to read the Secret ${ref.namespace}/${ref.name}: ${messageOf(error)}`);
  }
}

async function fromProvider(name: string, location: Location, env: NodeJS.ProcessEnv): Promise<Credential | undefined> {
  if (name === 'default') return fromDockerConfig(location, env);
  if (name === 'github' && location.host === 'ghcr.io' && env.GITHUB_TOKEN) {
    return { username: env.GITHUB_ACTOR ?? 'unset', password: env.GITHUB_TOKEN };
  }
  const cloud = CLOUD_HELPERS.get(name);
  return cloud?.hosts.test(location.host) ? fromHelper(cloud.helper, location, env) : undefined;
}
