import { lookup } from 'node:dns';
import type { LookupFunction } from 'node:net';
import { LRUCache } from 'lru-cache';
import { type Dispatcher, EnvHttpProxyAgent } from 'undici';
import type { HttpCall, HttpReply } from '../runtime/ports.ts';
import type { Json } from '../values/json.ts';
import { formatJson, parseJson } from '../values/json/text.ts';
import { readBounded } from './bounded-body.ts';
import { OutboundGuard, type OutboundRules } from './outbound-guard.ts';

const MAX_RESPONSE_BYTES = 2 << 20;
const MAX_CALL_MS = 10_000;
const MAX_REDIRECTS = 5;
const MAX_AGENTS = 32;
const MAX_CONNECTIONS_PER_HOST = 64;
const REDIRECTS = new Set([301, 302, 303, 307, 308]);
const HEADERS_FOR_ANY_ORIGIN = new Set(['accept', 'content-type', 'user-agent']);

export interface OutboundOptions extends OutboundRules {
  readonly maxBytes?: number | undefined;
  readonly timeoutMs?: number | undefined;
}

export interface OutboundRequest {
  readonly url: string;
  readonly method?: 'GET' | 'HEAD' | 'POST' | undefined;
  readonly headers?: Readonly<Record<string, string>> | undefined;
  readonly body?: string | Uint8Array | undefined;
  /** PEM. It replaces the system's roots. */
  readonly caBundle?: string | undefined;
  /** Accepts any certificate. */
  readonly insecure?: boolean | undefined;
  readonly maxBytes?: number | undefined;
  /** For the whole call, with its redirects and body. */
  readonly timeoutMs?: number | undefined;
}

export interface OutboundResponse {
  readonly status: number;
  readonly headers: Readonly<Record<string, string | string[] | undefined>>;
  readonly body: Buffer;
}

/** The one client for everything but the Kubernetes API. It holds no credentials of its own. */
export class OutboundClient {
  readonly #options: OutboundOptions;
  readonly #guard: OutboundGuard;
  readonly #agents = new LRUCache<string, Dispatcher>({ max: MAX_AGENTS, dispose: (agent) => void agent.close() });

  constructor(options: OutboundOptions = {}) {
    this.#options = options;
    this.#guard = new OutboundGuard(options);
  }

  /** Gives any status back. Throws where the call is refused, past a limit, or unanswered. */
  async send(request: OutboundRequest): Promise<OutboundResponse> {
    if (!URL.canParse(request.url)) throw new Error(`"${request.url}" is not a URL`);
    const timeoutMs = request.timeoutMs ?? this.#options.timeoutMs ?? MAX_CALL_MS;
    const signal = AbortSignal.timeout(timeoutMs);
    try {
      return await this.#follow(request, signal);
    } catch (error) {
      if (!signal.aborted) throw error;
      throw new Error(`${new URL(request.url).host} did not answer within the limit of ${timeoutMs} ms`);
    }
  }

  /** The `http` port. A body that is not JSON comes back as text. */
  async call({ method, url, headers, body, caBundle }: HttpCall): Promise<HttpReply> {
    const hasBody = method === 'POST' && body !== undefined;
    const response = await this.send({
      method,
      url,
      caBundle,
      headers: { ...(hasBody && { 'content-type': 'application/json' }), ...headers },
      body: hasBody ? formatJson(body) : undefined,
    });
    return { status: response.status, body: jsonOrText(response.body.toString()) };
  }

  close(): void {
    this.#agents.clear();
  }

  async #follow(request: OutboundRequest, signal: AbortSignal): Promise<OutboundResponse> {
    let url = new URL(request.url);
    let { method = 'GET', body } = request;
    let headers = Object.entries({ 'user-agent': 'thyra', ...request.headers }).map(
      ([name, value]) => [name.toLowerCase(), value] as const,
    );
    for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
      this.#guard.checkUrl(url);
      const response = await this.#agent(request).request({
        origin: url.origin,
        path: url.pathname + url.search,
        method,
        headers: Object.fromEntries(headers),
        body,
        signal,
      });
      const { statusCode: status, headers: received } = response;
      if (!REDIRECTS.has(status) || typeof received.location !== 'string') {
        const maxBytes = request.maxBytes ?? this.#options.maxBytes ?? MAX_RESPONSE_BYTES;
        return { status, headers: received, body: await readBounded(response.body, maxBytes) };
      }
      await response.body.dump();
      const next = new URL(received.location, url);
      if (url.protocol === 'https:' && next.protocol !== 'https:') {
        throw new Error(`${url.host} redirected from https to ${next.protocol}`);
      }
      // Any header may be a credential, so another origin gets only those known not to be.
      if (next.origin !== url.origin) headers = headers.filter(([name]) => HEADERS_FOR_ANY_ORIGIN.has(name));
      if (method === 'POST' && status < 307) [method, body] = ['GET', undefined];
      url = next;
    }
    throw new Error(`${url.host} is past the limit of ${MAX_REDIRECTS} redirects`);
  }

  #agent({ caBundle, insecure }: OutboundRequest): Dispatcher {
    const key = insecure ? 'insecure' : `ca ${caBundle ?? ''}`;
    let agent = this.#agents.get(key);
    if (!agent) {
      const tls = { ca: caBundle || undefined, rejectUnauthorized: !insecure };
      agent = new EnvHttpProxyAgent({
        connections: MAX_CONNECTIONS_PER_HOST,
        connect: { ...tls, lookup: guardedLookup(this.#guard) },
        requestTls: tls,
        noProxy: `localhost,127.0.0.1,[::1],${process.env.no_proxy ?? process.env.NO_PROXY ?? ''}`,
      });
      this.#agents.set(key, agent);
    }
    return agent;
  }
}

/** The addresses that are checked are the ones connected to, so a name cannot change its answer in between. */
function guardedLookup(guard: OutboundGuard): LookupFunction {
  return (hostname, options, callback) =>
    lookup(hostname, options, (error, found, family) => {
      try {
        if (error) throw error;
        for (const { address } of typeof found === 'string' ? [{ address: found }] : found) guard.checkAddress(address);
      } catch (refusal) {
        return callback(refusal as Error, '');
      }
      callback(null, found, family);
    });
}

function jsonOrText(text: string): Json {
  try {
    return parseJson(text);
  } catch {
    return text;
  }
}
