import { currentRequester, type Requester } from '../pacing/requester.ts';
import { Outage } from './rejection.ts';

const MAX_OF_A_REQUESTER = 1000;
const MAX_OF_A_NAMESPACE = 2000;
/** Work waits in the line of whoever started it, so it is not shared if that one has more than this under way. */
const MAX_SHARED_BACKLOG = 32;

interface Flight {
  readonly work: Promise<unknown>;
  readonly starter: Requester;
}

interface Host {
  readonly flights: Map<string, Flight>;
  /** This counts the flights of each requester, and of each namespace. */
  readonly counts: Map<Requester | string, number>;
}

/** Lets concurrent callers with one key share one piece of work. It remembers nothing once that work is done. */
export class SingleFlight {
  readonly #hosts = new Map<string, Host>();

  /** The limits are for each host, so the lookups that wait on a hung host never crowd out another host's. */
  run<T>(host: string, key: string, start: () => Promise<T>): Promise<T> {
    const state: Host = this.#hosts.get(host) ?? { flights: new Map(), counts: new Map() };
    const { flights, counts } = state;
    const countOf = (party: Requester | string): number => counts.get(party) ?? 0;
    const requester = currentRequester();
    const known = flights.get(key);
    if (known && (known.starter === requester || countOf(known.starter) <= MAX_SHARED_BACKLOG)) {
      return known.work as Promise<T>;
    }
    const refuse = (limit: number, whose: string): Promise<T> =>
      Promise.reject(new Outage(`${whose} is past the limit of ${limit} image lookups under way for ${host}`));
    if (countOf(requester) >= MAX_OF_A_REQUESTER) return refuse(MAX_OF_A_REQUESTER, 'the request');
    if (countOf(requester.namespace) >= MAX_OF_A_NAMESPACE) return refuse(MAX_OF_A_NAMESPACE, 'the namespace');
    const count = (change: number): void => {
      for (const party of [requester, requester.namespace]) {
        if (countOf(party) + change === 0) counts.delete(party);
        else counts.set(party, countOf(party) + change);
      }
    };
    const work = start().finally(() => {
      count(-1);
      if (flights.get(key)?.work === work) flights.delete(key);
      if (counts.size === 0) this.#hosts.delete(host);
    });
    count(1);
    flights.set(key, { work, starter: requester });
    this.#hosts.set(host, state);
    return work;
  }
}
