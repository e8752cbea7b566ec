import { STATUS_CODES } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { createSecureContext } from 'node:tls';
import { Agent, type Dispatcher, ProxyAgent } from 'undici';
import { isObject, valueAt } from '../values/json.ts';
import { ApiError } from './api-error.ts';
import { readBounded } from './bounded-body.ts';

const CREDENTIALS_LIFE_MS = 60_000;
const MIN_RENEWAL_GAP_MS = 1000;
const MAX_ATTEMPTS = 5;
const MAX_RETRY_AFTER_SECONDS = 10;
const MAX_CONNECTIONS = 64;
const MAX_ERROR_BYTES = 1 << 20;

export interface Credentials {
  /** The authority that vouches for the API server. */
  readonly ca?: string | undefined;
  readonly headers: Readonly<Record<string, string>>;
  readonly cert?: string | undefined;
  readonly key?: string | undefined;
}

/** Where an API server is, and how to prove who calls. */
export interface Connection {
  readonly server: string;
  /** The name of the kubeconfig's context. */
  readonly context?: string | undefined;
  readonly serverName?: string | undefined;
  readonly insecure?: boolean | undefined;
  readonly proxy?: string | undefined;
  /** The Pod's own namespace, or that of the kubeconfig's context. */
  readonly namespace?: string | undefined;
  /** Asked again every minute, after a 401 and after a failed connection, so a new token or authority is picked up. */
  credentials(): Promise<Credentials>;
}

export interface Exchange {
  readonly method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  readonly path: string;
  readonly headers: Readonly<Record<string, string>>;
  readonly body?: string | Buffer | undefined;
  /** The longest silence, before the headers or within the body. */
  readonly timeoutMs: number;
  /** A watch holds its connection, so it takes none from the bounded pool. */
  readonly isWatch?: boolean;
  readonly signal?: AbortSignal | undefined;
}

interface Link {
  readonly credentials: Credentials;
  readonly calls: Dispatcher;
  readonly watches: Dispatcher;
}

/** Authenticated HTTP to one API server. It waits out throttling and renews credentials. */
export class Transport {
  readonly #connection: Connection;
  readonly #origin: string;
  readonly #prefix: string;
  #link: Link | undefined;
  #renewal: Promise<Link> | undefined;
  #renewAt = 0;
  #renewedAt = 0;

  constructor(connection: Connection) {
    const url = new URL(connection.server);
    this.#connection = connection;
    this.#origin = url.origin;
    this.#prefix = url.pathname.replace(/\/$/, '');
  }

  /** Gives a 2xx response, whose body the caller must consume, or throws. Redirects are not followed. */
  async send(exchange: Exchange): Promise<Dispatcher.ResponseData> {
    for (let attempt = 1; ; attempt++) {
      let response: Dispatcher.ResponseData;
      try {
        response = await this.#dispatch(exchange);
      } catch (error) {
        // The server may close an idle connection just as it is reused. Only a read is safe to repeat.
        if (attempt === 1 && exchange.method === 'GET' && wasReset(error)) continue;
        // The cluster's authority may have changed, so its file is soon read again.
        if (isCertificateError(error)) this.#renewAt = Math.min(this.#renewAt, this.#renewedAt + MIN_RENEWAL_GAP_MS);
        throw error;
      }
      const { statusCode, headers } = response;
      if (statusCode < 300) return response;
      const error = await toApiError(response);
      if (statusCode === 401 && attempt === 1) {
        this.#renewAt = 0;
      } else if (statusCode === 429 && attempt < MAX_ATTEMPTS) {
        const seconds = Math.min(Number(headers['retry-after']) || 1, MAX_RETRY_AFTER_SECONDS);
        await sleep(seconds * 1000 * (1 + Math.random() / 4), undefined, { signal: exchange.signal });
      } else {
        throw error;
      }
    }
  }

  restartWatches(): void {
    const old = this.#link;
    if (!old) return;
    this.#link = { ...old, watches: this.#agent(old.credentials, null) };
    void old.watches.destroy();
  }

  async close(): Promise<void> {
    await Promise.all([this.#link?.calls.destroy(), this.#link?.watches.destroy()]);
  }

  async #dispatch(exchange: Exchange): Promise<Dispatcher.ResponseData> {
    const { credentials, calls, watches } = await this.#currentLink();
    return (exchange.isWatch ? watches : calls).request({
      origin: this.#origin,
      path: this.#prefix + exchange.path,
      method: exchange.method,
      headers: { 'user-agent': 'thyra', ...credentials.headers, ...exchange.headers },
      body: exchange.body,
      headersTimeout: exchange.timeoutMs,
      bodyTimeout: exchange.timeoutMs,
      signal: exchange.signal,
    });
  }

  #currentLink(): Link | Promise<Link> {
    if (this.#link && performance.now() < this.#renewAt) return this.#link;
    return (this.#renewal ??= this.#renew().finally(() => (this.#renewal = undefined)));
  }

  async #renew(): Promise<Link> {
    const credentials = await this.#connection.credentials();
    const old = this.#link;
    if (old && old.credentials.cert === credentials.cert && old.credentials.ca === credentials.ca) {
      this.#link = { ...old, credentials };
    } else {
      this.#link = {
        credentials,
        calls: this.#agent(credentials, MAX_CONNECTIONS),
        watches: this.#agent(credentials, null),
      };
      void Promise.allSettled([old?.calls.close(), old?.watches.close()]);
    }
    this.#renewedAt = performance.now();
    this.#renewAt = this.#renewedAt + CREDENTIALS_LIFE_MS;
    return this.#link;
  }

  #agent({ ca, cert, key }: Credentials, connections: number | null): Dispatcher {
    const { serverName, insecure, proxy } = this.#connection;
    // Otherwise each connection would parse the certificates again, and all watches may reconnect at once.
    const secureContext = createSecureContext({ ca, cert, key });
    const tls = { secureContext, rejectUnauthorized: !insecure, ...(serverName && { servername: serverName }) };
    const pool = { connections, keepAliveTimeout: 30_000 };
    return proxy
      ? new ProxyAgent({ ...pool, uri: proxy, requestTls: tls, proxyTunnel: false })
      : new Agent({ ...pool, connect: tls });
  }
}

function wasReset(error: unknown): boolean {
  return ['UND_ERR_SOCKET', 'ECONNRESET', 'EPIPE'].includes((error as NodeJS.ErrnoException).code ?? '');
}

function isCertificateError(error: unknown): boolean {
  return /CERT|SIGNATURE|ISSUER/.test((error as NodeJS.ErrnoException).code ?? '');
}

// Only a Status object is quoted. Any other body may come from a proxied service, and must stay out of messages.
async function toApiError({ statusCode, headers, body }: Dispatcher.ResponseData): Promise<ApiError> {
  const text = (await readBounded(body, MAX_ERROR_BYTES)).toString();
  const status = String(headers['content-type']).startsWith('application/json') ? parseOrNothing(text) : undefined;
  if (isObject(status) && status.kind === 'Status' && typeof status.message === 'string') {
    const error = new ApiError(statusCode, status.message, status.reason as string | undefined);
    error.resumeAt = valueAt(status, ['metadata', 'continue']) as string | undefined;
    return error;
  }
  if (statusCode === 404) return new ApiError(404, 'the server could not find the requested resource', 'NotFound');
  return new ApiError(statusCode, `the API server answered ${statusCode} ${STATUS_CODES[statusCode] ?? ''}`);
}

function parseOrNothing(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
