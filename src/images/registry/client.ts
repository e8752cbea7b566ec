// This folder reads manifests and blobs from OCI registries. This file speaks HTTP and authenticates, and repository.ts
// checks what comes back against its digest.
import { LRUCache } from 'lru-cache';
import { CloudLogins } from '../cloud/login.ts';
import { AccessDenied, Rejection } from '../rejection.ts';
import type { HttpResponse, ImageSettings } from '../settings.ts';
import { SingleFlight } from '../single-flight.ts';
import { parseConfig } from '../untrusted-json.ts';
import { storedCredentials, type Access } from './access.ts';
import { parseChallenge, type Challenge } from './challenge.ts';
import type { Credential } from './docker-config.ts';
import { isLoopback, type RepositoryAddress } from './location.ts';
import { Unreachable, type Http } from './traffic.ts';

const MAX_SESSIONS = 1000;
const MAX_SESSION_MS = 4 * 60_000;
const MAX_TOKEN_BYTES = 64 * 1024;
const CONTENT_BOUNDS = { max: 10_000, maxSize: 32 << 20, maxEntrySize: 4 << 20, ttl: 6 * 3600_000 };

/** A session remembers the scheme and the token that last worked for a repository. */
interface Session {
  readonly origin: string;
  readonly authorization?: string | undefined;
}

type Attempt = [Session, HttpResponse];

export interface Pull {
  readonly location: RepositoryAddress;
  readonly access: Access;
  readonly method?: 'HEAD';
  /** This is the part of the path that follows `/v2/NAME/`. */
  readonly route: string;
  readonly accept: string;
  readonly maxBytes: number;
  /** Some registries refuse this route to everyone, so a refusal does not show that the session has gone stale. */
  readonly mayBeUnsupported?: boolean;
}

/** Speaks the pull side of the distribution protocol: the scheme, and basic and token authentication. */
export class RegistryClient {
  /** Holds manifests and blobs that matched their digests, since registries count each download against a quota. */
  readonly content = new LRUCache<string, Buffer>({
    ...CONTENT_BOUNDS,
    sizeCalculation: (bytes, key) => bytes.length + key.length,
  });
  readonly #settings: ImageSettings;
  readonly #http: Http;
  readonly #clouds: CloudLogins;
  readonly #sessions = new LRUCache<string, Session>({ max: MAX_SESSIONS, ttl: MAX_SESSION_MS });
  readonly #pulls = new SingleFlight();

  constructor(settings: ImageSettings, http: Http) {
    this.#settings = settings;
    this.#http = http;
    this.#clouds = new CloudLogins(http);
  }

  /** Signs in if the registry asks for that. Throws an AccessDenied where it is known why no credential worked. */
  pull(pull: Pull): Promise<HttpResponse> {
    const { host, path } = pull.location;
    const key = JSON.stringify([host, path, pull.access]);
    return this.#pulls.run(host, `${key} ${pull.method} ${pull.route} ${pull.maxBytes}`, async () => {
      const known = this.#sessions.get(key);
      let [session, response] = known ? [known, await this.#send(pull, known)] : await this.#connect(pull);
      if (response.status === 401) [session, response] = await this.#signIn(pull, session, response);
      if (!isRefused(response) && session !== known) this.#sessions.set(key, session);
      if (isRefused(response) && !pull.mayBeUnsupported) this.#sessions.delete(key);
      return response;
    });
  }

  async #connect(pull: Pull): Promise<Attempt> {
    const { host } = pull.location;
    try {
      const session = { origin: `https://${host}` };
      return [session, await this.#send(pull, session)];
    } catch (error) {
      if (!(error instanceof Unreachable) || !(pull.access.insecure || isLoopback(host))) throw error;
      const session = { origin: `http://${host}` };
      return [session, await this.#send(pull, session)];
    }
  }

  async #signIn(pull: Pull, { origin }: Session, refusal: HttpResponse): Promise<Attempt> {
    const { location, access } = pull;
    const challenge = parseChallenge(refusal.headers['www-authenticate']);
    const attempt = async (credential: Credential): Promise<Attempt> => {
      const authorization =
        challenge.scheme === 'bearer' ? await this.#bearer(pull, origin, challenge, credential) : basic(credential);
      const session = { origin, authorization };
      return [session, authorization ? await this.#send(pull, session) : refusal];
    };
    const causes: string[] = [];
    const explain = (error: unknown): undefined => {
      if (!(error instanceof AccessDenied)) throw error;
      causes.push(error.message);
    };
    for (const read of storedCredentials(location, access, this.#settings)) {
      const credential = await read().catch(explain);
      const outcome = credential && (await attempt(credential));
      if (outcome && !isRefused(outcome[1])) return outcome;
    }
    // A public image needs no cloud identity, so none is looked for until an anonymous pull has been refused.
    const anonymous = await attempt({});
    if (!isRefused(anonymous[1])) return anonymous;
    const credential = await this.#clouds.credentialFor(location.host, access).catch(explain);
    const outcome = credential && (await attempt(credential));
    if (outcome && !isRefused(outcome[1])) return outcome;
    if (outcome) causes.push("Thyra's cloud identity may not read this repository");
    if (causes.length > 0) throw deniedBy(location, anonymous[1], causes);
    return anonymous;
  }

  async #bearer(
    { location, access }: Pull,
    origin: string,
    { parameters }: Challenge,
    credential: Credential,
  ): Promise<string | undefined> {
    if (credential.registryToken) return `Bearer ${credential.registryToken}`;
    const realm = parameters.get('realm') ?? '';
    const url = URL.canParse(realm) ? new URL(realm) : undefined;
    if (!url || (url.protocol !== 'https:' && url.protocol !== new URL(origin).protocol)) {
      throw new Rejection(`${location.host} names a token service that is not an https URL`);
    }
    const form = new URLSearchParams({
      service: parameters.get('service') ?? '',
      scope: `repository:${location.path}:pull`,
    });
    const common = { insecure: access.insecure, namespaced: access.namespaced, maxBytes: MAX_TOKEN_BYTES };
    const { identityToken } = credential;
    const authorization = basic(credential);
    if (!identityToken) for (const [name, value] of form) url.searchParams.set(name, value);
    const response = await this.#http.send(
      identityToken
        ? {
            ...common,
            url: url.href,
            method: 'POST',
            headers: { 'content-type': 'application/x-www-form-urlencoded' },
            body: `${form}&${new URLSearchParams({ grant_type: 'refresh_token', client_id: 'thyra', refresh_token: identityToken })}`,
          }
        : { ...common, url: url.href, headers: authorization ? { authorization } : {} },
    );
    const answer = response.status === 200 ? parseConfig(response.body) : {};
    const token = answer.token || answer.access_token;
    return typeof token === 'string' ? `Bearer ${token}` : undefined;
  }

  #send(
    { location, access, method, route, accept, maxBytes }: Pull,
    { origin, authorization }: Session,
  ): Promise<HttpResponse> {
    // A token that is invalid in a header would look like an outage, which a Pod's own pull Secret must not be able to
    // cause.
    if (authorization && /[^\x20-\x7e]/.test(authorization))
      throw new Rejection('a registry token is not valid in a header');
    return this.#http.send({
      url: `${origin}/v2/${location.path}/${route}`,
      method,
      headers: { accept, ...(authorization && { authorization }) },
      insecure: access.insecure,
      namespaced: access.namespaced,
      maxBytes,
    });
  }
}

export function isRefused({ status }: HttpResponse): boolean {
  return status === 401 || status === 403;
}

export function deniedBy(
  { host, path }: RepositoryAddress,
  { status }: HttpResponse,
  causes: string[] = [],
): AccessDenied {
  return new AccessDenied([`${host}/${path}: access is denied (status ${status})`, ...causes].join('; '));
}

function basic({ username, password }: Credential): string | undefined {
  return password ? `Basic ${Buffer.from(`${username ?? ''}:${password}`).toString('base64')}` : undefined;
}
