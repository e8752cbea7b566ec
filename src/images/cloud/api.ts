import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../values/errors.ts';
import { valueAt, type Json, type JsonObject } from '../../values/json.ts';
import type { Http, RegistryRequest } from '../registry/traffic.ts';
import { AccessDenied, Outage } from '../rejection.ts';
import type { HttpResponse } from '../settings.ts';
import { parseConfig } from '../untrusted-json.ts';

const MAX_ANSWER_BYTES = 1 << 20;
/** This is shorter than a webhook's default timeout, so that the user is told the cause. */
const MAX_LOGIN_MS = 6000;

/** These fields replace the KMS URI in a signer. `hash` is set where the key's algorithm fixes it. */
export interface KmsKey {
  readonly key: string;
  readonly hash?: string;
  readonly pss?: boolean;
  readonly prehashed?: boolean;
}

/**
 * The HTTP calls of one login or one fetch of a key. The vendors' libraries send their requests here too, so that
 * proxies, private authorities and the allow list apply. Only their calls to the node's metadata service go direct.
 */
export class CloudApi {
  readonly #http: Http;
  #outage: unknown;
  #unanswered = 0;

  private constructor(http: Http) {
    this.#http = http;
  }

  /** A failure is an Outage if a service could not be asked. Otherwise the identity is missing or was refused. */
  static async run<T>(http: Http, headline: string, work: (api: CloudApi) => Promise<T>): Promise<T> {
    const api = new CloudApi(http);
    const finished = new AbortController();
    const expiry = sleep(MAX_LOGIN_MS, undefined, { signal: finished.signal }).then(() => {
      throw new Error(`there was no answer within the limit of ${MAX_LOGIN_MS} ms`);
    });
    try {
      return await Promise.race([work(api), expiry]);
    } catch (error) {
      // The libraries wrap the errors of their transport, so the outage is remembered apart.
      const message = `${headline}: ${messageOf(api.#outage ?? error)
        .replaceAll(/\s+/g, ' ')
        .trim()}`;
      throw api.#outage || api.#unanswered > 0 ? new Outage(message) : new AccessDenied(message);
    } finally {
      finished.abort();
    }
  }

  async send(request: Omit<RegistryRequest, 'maxBytes'>): Promise<HttpResponse> {
    this.#unanswered++;
    try {
      return await this.#http.send({ ...request, maxBytes: MAX_ANSWER_BYTES });
    } catch (error) {
      this.#outage = error;
      throw error;
    } finally {
      this.#unanswered--;
    }
  }

  /** Throws for any status but 200, with the service's own explanation. */
  async json(request: Omit<RegistryRequest, 'maxBytes'>): Promise<JsonObject> {
    const { status, body } = await this.send(request);
    const answer = parseConfig(body);
    if (status === 200) return answer;
    const places = [
      ['__type'],
      ['message'],
      ['Message'],
      ['error', 'message'],
      ['errors', 0, 'message'],
      ['errors', 0],
    ];
    const causes = places.map((path) => valueAt(answer, path)).filter((cause) => typeof cause === 'string');
    const message = [`${new URL(request.url).host} answered with status ${status}`, ...causes].join(': ');
    // AWS reports throttling with status 400.
    if (/Throttling/.test(String(answer['__type']))) this.#outage = new Outage(message);
    throw new Error(message);
  }
}

export function textAt(answer: Json | undefined, ...path: (string | number)[]): string {
  const text = valueAt(answer, path);
  if (typeof text !== 'string' || !text) throw new Error(`the answer has no ${path.join('.')}`);
  return text;
}

/** Reads the hash and the padding from an algorithm's name, such as `RSA_SIGN_PSS_2048_SHA256` or `ECDSA_SHA_384`. */
export function parametersOf(algorithm: string): Omit<KmsKey, 'key'> {
  const bits = /SHA_?(256|384|512)$/.exec(algorithm)?.[1];
  return { ...(bits && { hash: `sha${bits}` }), ...(algorithm.includes('_PSS_') && { pss: true }) };
}
