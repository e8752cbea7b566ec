// Decides who may send reviews. A verdict can quote what a policy looked up, so it is meant for the API server alone.
import { readFile } from 'node:fs/promises';
import { X509Certificate } from 'node:crypto';
import { isIPv6, type Socket } from 'node:net';
import { networkInterfaces } from 'node:os';
import type { TLSSocket } from 'node:tls';
import { LRUCache } from 'lru-cache';
import type { Logger } from 'pino';
import { formatPath } from '../cluster/paths.ts';
import { mayDo } from '../cluster/api-client.ts';
import type { Session } from '../cluster/session.ts';
import { pause } from '../cluster/timing.ts';
import type { Resource } from '../kube/resource.ts';
import { refuse } from '../offline/input/input-error.ts';
import { messageOf } from '../values/errors.ts';
import { compileWildcards, type TextMatcher } from '../values/text/wildcard.ts';
import { pollFiles } from './poll-files.ts';
import type { CallerCheck, CallerRefusal } from './webhook/server.ts';

const PODS = { group: '', version: 'v1', resource: 'pods' };
/** A Pod on the host's network shares its address with the node, and a finished Pod has given its address back. */
const HAS_OWN_ADDRESS = 'spec.hostNetwork=false,status.phase!=Succeeded,status.phase!=Failed';
/** Addresses are reused, so an answer lasts only this long for a new connection, and this long for an open one. */
const NEW_CONNECTION_MILLISECONDS = 2000;
const OPEN_CONNECTION_MILLISECONDS = 60_000;
/** After this wait, an address that was looked up before keeps its last answer. */
const KNOWN_WAIT_MILLISECONDS = 500;
const UNKNOWN_WAIT_MILLISECONDS = 3000;
const MAX_ADDRESSES = 10_000;

const UNKNOWN: CallerRefusal = { status: 429, reason: 'the address of the caller could not be looked up yet' };
const POD: CallerRefusal = { status: 403, reason: 'the caller is a Pod outside --trusted-caller-namespaces' };
const NO_CERTIFICATE: CallerRefusal = { status: 403, reason: 'the caller has no client certificate from --client-ca' };
const WRONG_NAME: CallerRefusal = { status: 403, reason: 'the client certificate has none of the --client-names' };

type Pod = Resource & { status?: { podIPs?: { ip: string }[] } };

interface Caller {
  refusal: CallerRefusal | undefined;
  checkedAt: number;
  checking?: Promise<void> | undefined;
}

/** Refuses a caller whose address is that of a Pod, unless the Pod is in one of the trusted namespaces. */
export async function refusingPods(session: Session, trustedNamespaces: readonly string[]): Promise<CallerCheck> {
  const { api, log, signal } = session;
  // To start without the right would refuse the API server too. An unready replica stalls its rollout instead.
  for (let tries = 0; !signal.aborted && !(await mayDo(api, { verb: 'list', resource: 'pods' })); tries++) {
    const advice = "grant it, or use --client-ca or --trusted-caller-namespaces '*'";
    if (tries % 30 === 0) log.warn({ advice }, 'waiting: listing Pods is forbidden, so callers cannot be checked');
    await pause(1000, signal);
  }
  const addresses = new PodAddresses(session, compileWildcards(trustedNamespaces));
  return (socket) => addresses.check(socket);
}

class PodAddresses {
  readonly #session: Session;
  readonly #isTrusted: TextMatcher;
  readonly #callers = new LRUCache<string, Caller>({ max: MAX_ADDRESSES });
  readonly #connections = new WeakMap<Socket, Caller>();

  constructor(session: Session, isTrusted: TextMatcher) {
    this.#session = session;
    this.#isTrusted = isTrusted;
  }

  check(socket: Socket): ReturnType<CallerCheck> {
    const open = this.#connections.get(socket);
    if (open) {
      if (performance.now() - open.checkedAt > OPEN_CONNECTION_MILLISECONDS) void this.#refresh(open, socket);
      return open.refusal;
    }
    const caller = this.#callers.get(addressOf(socket)) ?? { refusal: UNKNOWN, checkedAt: -Infinity };
    this.#callers.set(addressOf(socket), caller);
    this.#connections.set(socket, caller);
    if (performance.now() - caller.checkedAt < NEW_CONNECTION_MILLISECONDS && !caller.checking) return caller.refusal;
    const wait = caller.refusal === UNKNOWN ? UNKNOWN_WAIT_MILLISECONDS : KNOWN_WAIT_MILLISECONDS;
    return Promise.race([this.#refresh(caller, socket), pause(wait, this.#session.signal)]).then(() => caller.refusal);
  }

  #refresh(caller: Caller, socket: Socket): Promise<void> {
    const { log } = this.#session;
    const address = addressOf(socket);
    const lookUp = async (): Promise<void> => {
      try {
        const pod = (await this.#podsAt(address)).find(({ metadata }) => !this.#isTrusted(metadata?.namespace ?? ''));
        const { namespace, name } = pod?.metadata ?? {};
        if (pod && caller.refusal !== POD) log.warn({ address, namespace, name }, 'refusing reviews from a Pod');
        caller.refusal = pod && POD;
      } catch (error) {
        log.debug({ address, error: messageOf(error) }, 'could not look up a caller');
      }
      caller.checkedAt = performance.now();
      caller.checking = undefined;
    };
    return (caller.checking ??= lookUp());
  }

  async #podsAt(address: string): Promise<Pod[]> {
    const { api, signal } = this.#session;
    const list = async (selector: string, query: Record<string, number>): Promise<Pod[]> => {
      const path = formatPath(PODS, { fieldSelector: `${HAS_OWN_ADDRESS},${selector}`, ...query });
      return ((await api.call('GET', path, { signal })) as { items: Pod[] | null }).items ?? [];
    };
    // Version 0 is answered from the API server's memory, so it costs etcd nothing.
    const [found, [sample]] = await Promise.all([
      list(`status.podIP=${address}`, { resourceVersion: 0 }),
      isDualStack() ? list('status.podIP!=', { limit: 1 }) : [],
    ]);
    const second = sample?.status?.podIPs?.[1]?.ip;
    if (found.length > 0 || !second || isIPv6(second) !== isIPv6(address)) return found;
    // A selector sees only the first address of a Pod, so the second has to be searched for.
    for await (const { items } of api.pages({ ...PODS, fieldSelector: HAS_OWN_ADDRESS }, signal, true)) {
      found.push(...(items as Pod[]).filter(({ status }) => status?.podIPs?.some(({ ip }) => ip === address)));
    }
    return found;
  }
}

/** Whether this host can be called over both IPv4 and IPv6. */
function isDualStack(): boolean {
  const reachable = Object.values(networkInterfaces())
    .flat()
    .filter((each) => each && !each.internal && !each.scopeid);
  return new Set(reachable.map((each) => each?.family)).size > 1;
}

/** A listener on every address sees an IPv4 caller as `::ffff:10.0.0.1`. */
function addressOf({ remoteAddress = '' }: Socket): string {
  return remoteAddress.replace(/^::ffff:(?=\d+\.)/, '');
}

/** Refuses a caller that has no verified client certificate, or one with none of the names. */
export function demandingCertificate(names: readonly string[] | undefined): CallerCheck {
  const known = new WeakMap<Socket, CallerRefusal | undefined>();
  const judge = (socket: TLSSocket): CallerRefusal | undefined => {
    // A resumed TLS 1.3 session counts as authorized even if it never had a certificate.
    const certificate = socket.authorized ? socket.getPeerX509Certificate() : undefined;
    if (!certificate) return NO_CERTIFICATE;
    const commonNames = certificate.subject?.split('\n') ?? [];
    const isNamed = (name: string): boolean =>
      commonNames.includes(`CN=${name}`) || !!certificate.checkHost(name, { subject: 'never', wildcards: false });
    return !names || names.some(isNamed) ? undefined : WRONG_NAME;
  };
  return (socket) => {
    if (!known.has(socket)) known.set(socket, judge(socket as TLSSocket));
    return known.get(socket);
  };
}

/** Hands over what --client-ca holds, now and whenever it changes to something usable. */
export function followClientAuthority(path: string, log: Logger, use: (pem: string) => void): Promise<void> {
  async function load(): Promise<void> {
    try {
      const pem = await readFile(path, 'utf8');
      void new X509Certificate(pem);
      use(pem);
    } catch (error) {
      refuse(`--client-ca ${path} holds no certificate: ${messageOf(error)}`);
    }
  }
  return pollFiles([path], load, (error) => log.error({ error: messageOf(error) }, 'kept the last good client CA'));
}
