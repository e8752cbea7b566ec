import { once } from 'node:events';
import http, { type IncomingMessage, type ServerResponse } from 'node:http';
import https from 'node:https';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { Counter, type Registry } from 'prom-client';
import { budgetOf } from './deadline.ts';
import { exchange, type Endpoint, type ReviewHandler } from './exchange.ts';
import { Load } from './load.ts';
import { ReviewQueue } from './queue.ts';

const MAX_CONNECTIONS = 10_000;
const MAX_RECEIVE_MILLISECONDS = 30_000;
const MAX_DRAIN_MILLISECONDS = 30_000;
/** Longer than the 90 seconds for which Go keeps an idle connection, so that the client is the one to close it. */
const KEEP_ALIVE_MILLISECONDS = 120_000;
/** Even an idle connection may have a request on its way, which must be answered rather than reset. */
const LINGER_MILLISECONDS = 250;
const TEXT = 'text/plain; charset=utf-8';

export type Address = { host: string | undefined; port: number };

export type KeyPair = { cert: string; key: string };

export interface Service {
  readonly log: Logger;
  readonly registry: Registry;
  route(path: string): ReviewHandler | undefined;
  ready(): boolean;
  metrics(): Promise<string>;
}

export class WebhookServer implements Endpoint {
  readonly load = new Load();
  readonly queue = new ReviewQueue();
  readonly #service: Service;
  readonly #listeners: http.Server[] = [];
  readonly #refusals: Counter;
  #draining = false;
  #quietUntil = 0;
  #lastQuery = { text: '', budget: budgetOf('') };

  constructor(service: Service) {
    this.#service = service;
    this.#refusals = new Counter({
      name: 'thyra_http_refusals_total',
      help: 'Requests that got no verdict, by HTTP status. 429 is shed load.',
      labelNames: ['status'],
      registers: [service.registry],
    });
  }

  /** Serves every route, over TLS if there is a key pair. Gives the URL. */
  listen(address: Address, keyPair: KeyPair | undefined): Promise<string> {
    const handle = (message: IncomingMessage, reply: ServerResponse): void => {
      if (message.method === 'POST') this.#review(message, reply);
      else this.#probe(message, reply);
    };
    return this.#open(keyPair ? https.createServer(keyPair, handle) : http.createServer(handle), address);
  }

  /** Serves probes and metrics alone, in plain HTTP, where they need not queue behind new connections of reviews. */
  listenForProbes(address: Address): Promise<string> {
    return this.#open(
      http.createServer((message, reply) => this.#probe(message, reply)),
      address,
    );
  }

  /** New connections get this certificate, and open ones go on. */
  useKeyPair(keyPair: KeyPair): void {
    for (const listener of this.#listeners) if (listener instanceof https.Server) listener.setSecureContext(keyPair);
  }

  /** Turns unready, goes on serving while balancers notice, and then finishes the reviews that are open. */
  async drain(delayMilliseconds: number): Promise<void> {
    this.#draining = true;
    await sleep(Math.max(delayMilliseconds, LINGER_MILLISECONDS));
    const closed = this.#listeners.map((listener) => once(listener.close(), 'close'));
    const cutOff = setTimeout(() => {
      for (const listener of this.#listeners) listener.closeAllConnections();
    }, MAX_DRAIN_MILLISECONDS);
    await Promise.all(closed);
    clearTimeout(cutOff);
  }

  send(reply: ServerResponse, status: number, type: string, body: string): void {
    const headers = ['content-type', type, 'content-length', String(Buffer.byteLength(body))];
    if (this.#draining) headers.push('connection', 'close');
    reply.writeHead(status, headers).end(body);
  }

  refuse(reply: ServerResponse, status: number, reason: string): void {
    this.#refusals.inc({ status });
    // A flood of refusals must not become a flood of log lines.
    if (performance.now() >= this.#quietUntil) {
      this.#quietUntil = performance.now() + 1000;
      this.#service.log.warn({ status, reason }, 'refused a request');
    }
    this.send(reply, status, TEXT, `${reason}\n`);
  }

  fault(error: unknown): void {
    this.#service.log.error({ err: error }, 'a request failed');
  }

  async #open(listener: http.Server, { host, port }: Address): Promise<string> {
    listener.maxConnections = MAX_CONNECTIONS;
    listener.keepAliveTimeout = KEEP_ALIVE_MILLISECONDS;
    listener.headersTimeout = listener.requestTimeout = MAX_RECEIVE_MILLISECONDS;
    await once(listener.listen({ port, host, backlog: MAX_CONNECTIONS }), 'listening');
    listener.on('connection', () => this.queue.noteConnection());
    listener.on('error', (error) => this.fault(error));
    this.#listeners.push(listener);
    const scheme = listener instanceof https.Server ? 'https' : 'http';
    const bound = listener.address() as AddressInfo;
    return `${scheme}://${bound.family === 'IPv6' ? `[${bound.address}]` : bound.address}:${bound.port}`;
  }

  #review(message: IncomingMessage, reply: ServerResponse): void {
    const url = message.url ?? '';
    const mark = url.indexOf('?');
    const handle = this.#service.route(mark < 0 ? url : url.slice(0, mark));
    if (!handle) return this.refuse(reply, 404, 'no such route');
    if (!message.headers['content-type']?.startsWith('application/json')) {
      return this.refuse(reply, 415, 'the content type must be application/json');
    }
    const text = mark < 0 ? '' : url.slice(mark + 1);
    if (text !== this.#lastQuery.text) this.#lastQuery = { text, budget: budgetOf(text) };
    exchange(this, message, reply, handle, this.#lastQuery.budget);
  }

  #probe(message: IncomingMessage, reply: ServerResponse): void {
    const [path = ''] = (message.url ?? '').split('?');
    if (path === '/livez') {
      this.send(reply, 200, TEXT, 'ok\n');
    } else if (path === '/readyz') {
      const ready = !this.#draining && this.#service.ready();
      this.send(reply, ready ? 200 : 503, TEXT, ready ? 'ok\n' : 'not ready\n');
    } else if (path === '/metrics') {
      this.#service.metrics().then(
        (text) => this.send(reply, 200, this.#service.registry.contentType, text),
        (error: unknown) => {
          this.fault(error);
          this.refuse(reply, 500, 'the metrics could not be collected');
        },
      );
    } else if (this.#service.route(path)) {
      reply.setHeader('allow', 'POST');
      this.refuse(reply, 405, 'reviews are sent by POST to the admission port');
    } else {
      this.refuse(reply, 404, 'no such route');
    }
  }
}
