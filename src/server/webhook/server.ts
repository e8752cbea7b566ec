// The HTTP side of the admission server: listeners, routes, probes and the drain at shutdown. It knows nothing of
// Kubernetes' state. A review passes through exchange.ts, waits in queue.ts, and is judged by enforcer.ts.
import { once } from 'node:events';
import http, { type IncomingMessage, type ServerResponse } from 'node:http';
import https from 'node:https';
import type { AddressInfo, Socket } from 'node:net';
import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { Counter, type Registry } from 'prom-client';
import type { KeyPair } from '../../controllers/certificates/issue.ts';
import type { Awaitable } from '../../runtime/ports.ts';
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
const DRAIN_POLL_MILLISECONDS = 20;
/** Encrypting a longer answer at once would hold up other reviews. */
const SLICE_BYTES = 1024 * 1024;
const TEXT = 'text/plain; charset=utf-8';

/** `/readyz` gives this in seconds, for the other replicas to compare with their own. */
export const CONTACT_AGE_HEADER = 'thyra-contact-age';

export type ListenAddress = { host: string | undefined; port: number };

export type CallerRefusal = { readonly status: number; readonly reason: string };

/** Says why the other end of a connection may not send reviews, if it may not. It never throws. */
export type CallerCheck = (socket: Socket) => Awaitable<CallerRefusal | undefined>;

export interface Service {
  readonly log: Logger;
  readonly registry: Registry;
  route(path: string): ReviewHandler | undefined;
  readonly checkCaller: CallerCheck;
  ready(): boolean;
  /** The milliseconds since the policies were last known to be current, where they come from a cluster. */
  contactAge(): number | undefined;
  metrics(): Promise<string>;
}

export class WebhookServer implements Endpoint {
  readonly load = new Load();
  readonly queue = new ReviewQueue();
  readonly #service: Service;
  readonly #listeners: http.Server[] = [];
  readonly #refusals: Counter;
  readonly #sockets = new Set<Socket>();
  #tls: { keyPair?: KeyPair; clientAuthority?: string } = {};
  #callersInCheck = 0;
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
  listen(address: ListenAddress, keyPair: KeyPair | undefined): Promise<string> {
    const handle = (message: IncomingMessage, reply: ServerResponse): void => {
      if (message.method === 'POST') this.#screen(message, reply);
      else this.#probe(message, reply);
    };
    this.#tls.keyPair = keyPair;
    const ca = this.#tls.clientAuthority;
    // A kubelet's probe has no certificate, so the handshake goes through and `checkCaller` refuses the review.
    const tls = { ...keyPair, ca, requestCert: ca !== undefined, rejectUnauthorized: false };
    return this.#open(keyPair ? https.createServer(tls, handle) : http.createServer(handle), address);
  }

  /** Serves probes and metrics alone, in plain HTTP, where they need not queue behind new connections of reviews. */
  listenForProbes(address: ListenAddress): Promise<string> {
    return this.#open(
      http.createServer((message, reply) => this.#probe(message, reply)),
      address,
    );
  }

  /** New connections get this certificate, or are checked against this authority. Open ones go on. */
  useTls(change: { keyPair: KeyPair } | { clientAuthority: string }): void {
    const { keyPair, clientAuthority: ca } = Object.assign(this.#tls, change);
    for (const listener of this.#listeners) {
      if (listener instanceof https.Server) listener.setSecureContext({ ...keyPair, ca });
    }
  }

  /** Turns unready, goes on serving while balancers notice, and then finishes the reviews that are open. */
  async drain(delayMilliseconds: number): Promise<void> {
    this.#draining = true;
    await sleep(Math.max(delayMilliseconds, LINGER_MILLISECONDS));
    for (const listener of this.#listeners) listener.close();
    // Node would wait for a connection that has sent no request, so we wait for the reviews and then end the rest.
    const cutOff = performance.now() + MAX_DRAIN_MILLISECONDS;
    do await sleep(DRAIN_POLL_MILLISECONDS);
    while (this.load.openReviews + this.#callersInCheck > 0 && performance.now() < cutOff);
    for (const socket of this.#sockets) socket.destroy();
  }

  send(reply: ServerResponse, status: number, type: string, body: string): void {
    const headers = ['content-type', type, 'content-length', String(Buffer.byteLength(body))];
    // An API server keeps its connections whatever the Service says, so an unready replica has to end them.
    if (this.#draining || !this.#service.ready()) headers.push('connection', 'close');
    reply.writeHead(status, headers);
    if (body.length <= SLICE_BYTES) reply.end(body);
    else endInSlices(reply, body).catch((error: unknown) => this.fault(error));
  }

  refuse(reply: ServerResponse, status: number, reason: string): void {
    this.#refusals.inc({ status });
    // A flood of refusals must not become a flood of log lines.
    if (performance.now() >= this.#quietUntil) {
      this.#quietUntil = performance.now() + 1000;
      this.#service.log.warn({ status, reason }, 'refused a request');
    }
    if (status === 429) reply.setHeader('retry-after', '1');
    this.send(reply, status, TEXT, `${reason}\n`);
  }

  fault(error: unknown): void {
    this.#service.log.error({ err: error }, 'a request failed');
  }

  async #open(listener: http.Server, { host, port }: ListenAddress): Promise<string> {
    listener.maxConnections = MAX_CONNECTIONS;
    listener.keepAliveTimeout = KEEP_ALIVE_MILLISECONDS;
    listener.headersTimeout = listener.requestTimeout = MAX_RECEIVE_MILLISECONDS;
    await once(listener.listen({ port, host, backlog: MAX_CONNECTIONS }), 'listening');
    listener.on('connection', (socket: Socket) => {
      this.#sockets.add(socket.once('close', () => this.#sockets.delete(socket)));
      this.queue.noteConnection();
    });
    listener.on('error', (error) => this.fault(error));
    this.#listeners.push(listener);
    const scheme = listener instanceof https.Server ? 'https' : 'http';
    const bound = listener.address() as AddressInfo;
    return `${scheme}://${bound.family === 'IPv6' ? `[${bound.address}]` : bound.address}:${bound.port}`;
  }

  #screen(message: IncomingMessage, reply: ServerResponse): void {
    const proceed = (refusal: CallerRefusal | undefined, waited = 0): void => {
      if (!refusal) return this.#review(message, reply, waited);
      reply.setHeader('connection', 'close');
      message.resume().on('end', () => this.refuse(reply, refusal.status, refusal.reason));
    };
    const verdict = this.#service.checkCaller(message.socket);
    if (!(verdict instanceof Promise)) return proceed(verdict);
    const started = performance.now();
    this.#callersInCheck++;
    void verdict.then((refusal) => {
      this.#callersInCheck--;
      if (!reply.closed) proceed(refusal, performance.now() - started);
    });
  }

  #review(message: IncomingMessage, reply: ServerResponse, waited: number): void {
    const url = message.url ?? '';
    const mark = url.indexOf('?');
    const handle = this.#service.route(mark < 0 ? url : url.slice(0, mark));
    if (!handle) return this.refuse(reply, 404, 'no such route');
    if (!message.headers['content-type']?.startsWith('application/json')) {
      return this.refuse(reply, 415, 'the content type must be application/json');
    }
    const text = mark < 0 ? '' : url.slice(mark + 1);
    if (text !== this.#lastQuery.text) this.#lastQuery = { text, budget: budgetOf(text) };
    exchange(this, message, reply, handle, this.#lastQuery.budget - waited);
  }

  #probe(message: IncomingMessage, reply: ServerResponse): void {
    const [path = ''] = (message.url ?? '').split('?');
    if (path === '/livez') {
      this.send(reply, 200, TEXT, 'ok\n');
    } else if (path === '/readyz') {
      const ready = !this.#draining && this.#service.ready();
      const age = this.#service.contactAge();
      if (age !== undefined) reply.setHeader(CONTACT_AGE_HEADER, (age / 1000).toFixed(3));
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

async function endInSlices(reply: ServerResponse, body: string): Promise<void> {
  const bytes = Buffer.from(body);
  for (let at = 0; at < bytes.length && !reply.destroyed; at += SLICE_BYTES) {
    await new Promise((resolve) => reply.write(bytes.subarray(at, at + SLICE_BYTES), resolve));
    await setImmediate();
  }
  reply.end();
}
