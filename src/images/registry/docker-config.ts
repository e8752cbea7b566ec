import { execFile } from 'node:child_process';
import { readFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { isObject, type Json } from '../../values/json.ts';
import { matchWildcard } from '../../values/text/wildcard.ts';
import { AccessDenied, Outage } from '../rejection.ts';
import { parseConfig } from '../untrusted-json.ts';
import { canonicalHost, DOCKER_HUB, type RepositoryAddress } from './location.ts';

const MAX_HELPER_MS = 10_000;

export interface Credential {
  readonly username?: string | undefined;
  readonly password?: string | undefined;
  /** An OAuth refresh token, to be exchanged at the registry's token service. */
  readonly identityToken?: string | undefined;
  readonly registryToken?: string | undefined;
}

/** Finds the entry of an `auths` map that matches a repository most closely, by the kubelet's rules. */
export function findAuth(auths: Json | undefined, location: RepositoryAddress): Credential | undefined {
  const entry = closestEntry(auths, location);
  if (!isObject(entry)) return undefined;
  const [username, ...password] = Buffer.from(textOf(entry.auth) ?? '', 'base64')
    .toString()
    .split(':');
  const credential = {
    username: username || textOf(entry.username),
    password: password.join(':') || textOf(entry.password),
    identityToken: textOf(entry.identitytoken),
    registryToken: textOf(entry.registrytoken),
  };
  return Object.values(credential).some(Boolean) ? credential : undefined;
}

/** Reads what `docker login` has stored, in the config file or with a helper. */
export async function fromDockerConfig(
  location: RepositoryAddress,
  env: NodeJS.ProcessEnv,
): Promise<Credential | undefined> {
  const file = join(env.DOCKER_CONFIG ?? join(env.HOME ?? homedir(), '.docker'), 'config.json');
  const config = parseConfig(await readFile(file, 'utf8').catch(() => ''));
  const helper = textOf(closestEntry(config.credHelpers, location)) ?? textOf(config.credsStore);
  const stored = findAuth(config.auths, location);
  if (!helper) return stored;
  const helped = fromHelper(helper, location, env);
  return (await (stored ? helped.catch(() => undefined) : helped)) ?? stored;
}

/** Speaks Docker's credential helper protocol with `docker-credential-NAME`. */
function fromHelper(
  name: string,
  { host }: RepositoryAddress,
  env: NodeJS.ProcessEnv,
): Promise<Credential | undefined> {
  const program = `docker-credential-${name}`;
  return new Promise((resolve, reject) => {
    const child = execFile(program, ['get'], { env, timeout: MAX_HELPER_MS }, (error, output, complaint) => {
      if (error?.killed) return reject(new Outage(`${program} did not answer within the limit of ${MAX_HELPER_MS} ms`));
      if (error?.code === 'ENOENT') return reject(new AccessDenied(`${program} is not on PATH`));
      if (error && !output.includes('credentials not found')) {
        // The protocol puts an error on standard output. JSON there may hold a credential, so it is never quoted.
        const [cause] = (complaint.trim() || (output.includes('{') ? '' : output.trim())).split('\n');
        return reject(new AccessDenied(`${program} failed: ${cause || `exit status ${error.code}`}`));
      }
      const { Username, Secret } = error ? {} : parseConfig(output);
      const secret = textOf(Secret);
      if (!secret) return resolve(undefined);
      resolve(Username === '<token>' ? { identityToken: secret } : { username: textOf(Username), password: secret });
    });
    child.stdin?.on('error', () => {}).end(host === DOCKER_HUB ? `https://${host}/v1/` : host);
  });
}

function closestEntry(entries: Json | undefined, location: RepositoryAddress): Json | undefined {
  if (!isObject(entries)) return undefined;
  const matching = Object.entries(entries).filter(([key]) => covers(key, location));
  return matching.toSorted(([left], [right]) => right.length - left.length)[0]?.[1];
}

function covers(key: string, { host, path }: RepositoryAddress): boolean {
  const [keyHost = '', ...steps] = key.replace(/^https?:\/\//, '').split('/');
  const prefix = steps.filter((step, at) => step && !(at === 0 && /^v[12]$/.test(step))).join('/');
  // A star stands for one label, so that `*.example.com` cannot match another domain or port.
  const [wanted = [], labels = []] = [canonicalHost(keyHost), host].map((name) => name.split(/(?=[.:])/));
  return (
    wanted.length === labels.length &&
    wanted.every((label, at) => matchWildcard(label, labels[at] ?? '')) &&
    (!prefix || `${path}/`.startsWith(`${prefix}/`))
  );
}

function textOf(value: Json | undefined): string | undefined {
  return typeof value === 'string' && value ? value : undefined;
}
