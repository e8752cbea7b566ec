import { LRUCache } from 'lru-cache';
import { Flights } from '../flights.ts';
import { Rejection } from '../rejection.ts';
import type { HttpResponse, ImageSettings } from '../settings.ts';
import { parseConfig } from '../untrusted-json.ts';
import { credentialsFor, type Access } from './access.ts';
import { parseChallenge, type Challenge } from './challenge.ts';
import type { Credential } from './docker-config.ts';
import { isLoopback, type Location } from './location.ts';
import { Unreachable, type Traffic } from './traffic.ts';

const MAX_SESSIONS = 1000;
const MAX_SESSION_MS = 4 * 60_000;
const MAX_TOKEN_BYTES = 64 * 1024;

/** How a repository was last reached. */
interface Session {
  readonly origin: string;
  readonly authorization?: string | undefined;
}

export interface Pull {
  readonly location: Location;
  readonly access: Access;
  /** What follows `/v2/NAME/`. */
  readonly route: string;
  readonly accept: string;
  readonly maxBytes: number;
}

/** Speaks the pull side of the distribution protocol: the scheme, and basic and token authentication. */
export class RegistryClient {
  readonly #settings: ImageSettings;
  readonly #traffic: Traffic;
  readonly #sessions = new LRUCache<string, Session>({ max: MAX_SESSIONS, ttl: MAX_SESSION_MS });
  readonly #flights = new Flights();

  constructor(settings: ImageSettings, traffic: Traffic) {
    this.#settings = settings;
    this.#traffic = traffic;
  }

  /** Any status but 401 comes back only after the registry has had a credential that it takes, if it wants one. */
  get(pull: Pull): Promise<HttpResponse> {
    const key = JSON.stringify([pull.location.host, pull.location.path, pull.access]);
    return this.#flights.join(`${key} ${pull.route} ${pull.maxBytes}`, async () => {
      const known = this.#sessions.get(key);
      let [session, response] = known ? [known, await this.#send(pull, known)] : await this.#greet(pull);
      if (response.status === 401) [session, response] = await this.#signIn(pull, session, response);
      if (isRefused(response)) this.#sessions.delete(key);
      else if (session !== known) this.#sessions.set(key, session);
      return response;
    });
  }

  async #greet(pull: Pull): Promise<[Session, HttpResponse]> {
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

  async #signIn(pull: Pull, { origin }: Session, refusal: HttpResponse): Promise<[Session, HttpResponse]> {
    const challenge = parseChallenge(refusal.headers['www-authenticate']);
    const attempt = async (credential: Credential): Promise<[Session, HttpResponse]> => {
      const authorization =
        challenge.scheme === 'bearer' ? await this.#bearer(pull, origin, challenge, credential) : basic(credential);
      const session = { origin, authorization };
      return [session, authorization ? await this.#send(pull, session) : refusal];
    };
    for await (const credential of credentialsFor(pull.location, pull.access, this.#settings)) {
      const outcome = await attempt(credential);
      if (!isRefused(outcome[1])) return outcome;
    }
    return attempt({});
  }

  async #bearer(
    pull: Pull,
    origin: string,
    { parameters }: Challenge,
    credential: Credential,
  ): Promise<string | undefined> {
    if (credential.registryToken) return `Bearer ${credential.registryToken}`;
    const realm = parameters.get('realm') ?? '';
    const url = URL.canParse(realm) ? new URL(realm) : undefined;
    if (!url || (url.protocol !== 'https:' && url.protocol !== new URL(origin).protocol)) {
      throw new Rejection(`${pull.location.host} names a token service that is not an https URL`);
    }
    const form = new URLSearchParams({
      service: parameters.get('service') ?? '',
      scope: `repository:${pull.location.path}:pull`,
    });
    const common = { insecure: pull.access.insecure, maxBytes: MAX_TOKEN_BYTES };
    const { identityToken } = credential;
    const authorization = basic(credential);
    if (!identityToken) for (const [name, value] of form) url.searchParams.set(name, value);
    const response = await this.#traffic.send(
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
    { location, access, route, accept, maxBytes }: Pull,
    { origin, authorization }: Session,
  ): Promise<HttpResponse> {
    // A Pod's own pull Secret must not be able to turn a verdict into an outage by spoiling the header.
    if (authorization && /[^\x20-\x7e]/.test(authorization))
      throw new Rejection('a registry token is not valid in a header');
    return this.#traffic.send({
      url: `${origin}/v2/${location.path}/${route}`,
      headers: { accept, ...(authorization && { authorization }) },
      insecure: access.insecure,
      maxBytes,
    });
  }
}

function isRefused({ status }: HttpResponse): boolean {
  return status === 401 || status === 403;
}

function basic({ username, password }: Credential): string | undefined {
  return password ? `Basic ${Buffer.from(`${username ?? ''}:${password}`).toString('base64')}` : undefined;
}
