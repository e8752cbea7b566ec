import { once as nextEvent } from 'node:events';
import { isIP, type LookupFunction } from 'node:net';
import { LRUCache } from 'lru-cache';
import { Agent, type Dispatcher, errors, Pool, ProxyAgent } from 'undici';
import { parseLongJson } from '../pacing/slices.ts';
import type { HttpCall, HttpReply } from '../runtime/ports.ts';
import type { Json } from '../values/json.ts';
import { formatJson } from '../values/json/text.ts';
import { once } from '../values/once.ts';
import { readBounded } from './bounded-body.ts';
import { NameResolver } from './outbound-dns.ts';
import { OutboundGuard, type OutboundRules } from './outbound-guard.ts';
import { proxyFor } from './outbound-proxy.ts';
import { systemTrust } from './outbound-roots.ts';

const MAX_RESPONSE_BYTES = 2 << 20;
/** The responses that are being read may hold this much together, before those that are not small are cut off. */
const MAX_BUFFERED_BYTES = 256 << 20;
const SMALL_RESPONSE_BYTES = 256 << 10;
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
  /** These PEM certificates replace the system's roots. */
  readonly caBundle?: string | undefined;
  /** Accepts any certificate. */
  readonly insecure?: boolean | undefined;
  readonly maxBytes?: number | undefined;
  /** A namespaced policy chose the URL, so a server holds the call to public addresses. */
  readonly namespaced?: boolean | undefined;
  /** This limit covers the whole call, with its redirects and body. */
  readonly timeoutMs?: number | undefined;
}

export interface OutboundResponse {
  readonly status: number;
  readonly headers: Readonly<Record<string, string | string[] | undefined>>;
  readonly body: Buffer;
}

interface Route {
  readonly agent: Dispatcher;
  /** Where this is set, it is the URL's origin with a checked address in place of the name. */
  readonly pinnedOrigin: string | undefined;
}

/**
 * The one client for everything but the Kubernetes API. It holds no credentials of its own. Connections are limited
 * for each host, so a host that hangs delays only the calls to itself.
 */
export class OutboundClient {
  readonly #options: OutboundOptions;
  readonly #guard: OutboundGuard;
  readonly #agents = new LRUCache<string, Dispatcher>({ max: MAX_AGENTS, dispose: (agent) => void agent.close() });
  readonly #resolver = new NameResolver();
  readonly #systemTrust = once(systemTrust);
  #bufferedBytes = 0;

  constructor(options: OutboundOptions = {}) {
    this.#options = options;
    this.#guard = new OutboundGuard(options);
  }

  /** Gives any status back. Throws where the call is refused, past a limit, or unanswered. */
  async send(request: OutboundRequest): Promise<OutboundResponse> {
    if (!URL.canParse(request.url)) throw new Error(`"${request.url}" is not a URL`);
    const timeoutMs = request.timeoutMs ?? this.#options.timeoutMs ?? MAX_CALL_MS;
    const signal = AbortSignal.timeout(timeoutMs);
    const finished = new AbortController();
    try {
      // undici heeds the signal only once it has a connection, so a handshake that hangs would outlast the limit.
      const expiry = nextEvent(signal, 'abort', { signal: finished.signal }).then(() => Promise.reject(signal.reason));
      return await Promise.race([this.#follow(request, signal), expiry]);
    } catch (error) {
      if (!signal.aborted) throw error;
      throw new Error(`${new URL(request.url).host} did not answer within the limit of ${timeoutMs} ms`);
    } finally {
      finished.abort();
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
    return { status: response.status, body: await jsonOrText(response.body) };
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
      const { agent, pinnedOrigin } = await this.#route(url, request);
      const response = await agent
        .request({
          origin: pinnedOrigin ?? url.origin,
          path: url.pathname + url.search,
          method,
          headers: { ...Object.fromEntries(headers), ...(pinnedOrigin && { host: url.host }) },
          body,
          signal,
        })
        .catch((error: unknown) => {
          if (!pinnedOrigin || !(error instanceof errors.RequestAbortedError)) throw error;
          throw new Error(
            `the proxy refused a tunnel to the address of ${url.host}, so --namespaced-policy-hosts must name that host`,
          );
        });
      const { statusCode: status, headers: received } = response;
      if (!REDIRECTS.has(status) || typeof received.location !== 'string') {
        const maxBytes = request.maxBytes ?? this.#options.maxBytes ?? MAX_RESPONSE_BYTES;
        return { status, headers: received, body: await readBounded(this.#metered(response.body), maxBytes) };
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

  /** Checks that the URL may be called, and chooses the pool of connections for it. */
  async #route(url: URL, { caBundle, insecure, namespaced }: OutboundRequest): Promise<Route> {
    const publicOnly = Boolean(namespaced) && this.#guard.needsPublicAddress(url);
    this.#guard.checkUrl(url, publicOnly);
    const proxy = proxyFor(url);
    const isName = !isIP(url.hostname.replace(/^\[|\]$/g, ''));
    const pinnedOrigin = proxy && publicOnly && isName ? await this.#pin(url) : undefined;
    const servername = pinnedOrigin && url.hostname;
    const isSecure = url.protocol === 'https:' || Boolean(proxy?.startsWith('https:'));
    const system = isSecure ? { secureContext: await this.#systemTrust() } : {};
    // An open connection is not checked again, so calls under different rules must not share one.
    const key = JSON.stringify([proxy, publicOnly, isSecure, Boolean(insecure), caBundle, servername]);
    let agent = this.#agents.get(key);
    if (!agent) {
      const tls = { ...(caBundle ? { ca: caBundle } : system), rejectUnauthorized: !insecure, servername };
      const connections = MAX_CONNECTIONS_PER_HOST;
      // Outside a tunnel, a proxy would put the address in place of the name in the Host header.
      const proxyTunnel = pinnedOrigin !== undefined;
      agent = proxy
        ? new ProxyAgent({ uri: proxy, connections, requestTls: tls, proxyTls: system, proxyTunnel, factory })
        : new Agent({ connections, connect: { ...tls, lookup: this.#guardedLookup(publicOnly) } });
      this.#agents.set(key, agent);
    }
    return { agent, pinnedOrigin };
  }

  /** A proxy would resolve a name again, and might be given a private address then. So it is told the checked one. */
  async #pin(url: URL): Promise<string> {
    const addresses = await this.#resolver.resolve(url.hostname).catch(() => []);
    for (const { address } of addresses) this.#guard.checkAddress(address, true);
    const chosen = addresses.find(({ family }) => family === 4) ?? addresses[0];
    if (!chosen) throw new Error(`${url.hostname} does not resolve, so --namespaced-policy-hosts must name it`);
    const host = chosen.family === 4 ? chosen.address : `[${chosen.address}]`;
    return `${url.protocol}//${host}${url.port && `:${url.port}`}`;
  }

  /** The addresses that are checked are the ones connected to, so a name cannot change its answer in between. */
  #guardedLookup(publicOnly: boolean): LookupFunction {
    const checked = async (name: string): ReturnType<NameResolver['resolve']> => {
      const addresses = await this.#resolver.resolve(name);
      for (const { address } of addresses) this.#guard.checkAddress(address, publicOnly);
      return addresses;
    };
    return (name, { all }, callback) =>
      void checked(name).then(
        (addresses) => callback(null, all ? addresses : (addresses[0]?.address ?? ''), addresses[0]?.family),
        (error: Error) => callback(error, ''),
      );
  }

  /** No limit on calls is shared between hosts, so memory is bounded by counting the bytes themselves. */
  async *#metered(body: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
    let size = 0;
    try {
      for await (const chunk of body) {
        size += chunk.length;
        this.#bufferedBytes += chunk.length;
        if (size > SMALL_RESPONSE_BYTES && this.#bufferedBytes > MAX_BUFFERED_BYTES) {
          throw new Error(`the responses being read are past the limit of ${MAX_BUFFERED_BYTES} bytes`);
        }
        yield chunk;
      }
    } finally {
      this.#bufferedBytes -= size;
    }
  }
}

/** Unless it is given a factory, undici sends all of a host's plain requests down one connection to the proxy. */
function factory(origin: string | URL, options: object): Dispatcher {
  return new Pool(origin, { ...options, connections: MAX_CONNECTIONS_PER_HOST });
}

async function jsonOrText(body: Buffer): Promise<Json> {
  try {
    return await parseLongJson(body);
  } catch {
    return body.toString();
  }
}
