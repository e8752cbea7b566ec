import { Outage } from './rejection.ts';

const MAX_FLIGHTS = 1000;

/** Lets concurrent callers with one key share one piece of work. It remembers nothing once that is done. */
export class Flights {
  readonly #pending = new Map<string, Promise<unknown>>();

  join<T>(key: string, start: () => Promise<T>): Promise<T> {
    let flight = this.#pending.get(key) as Promise<T> | undefined;
    if (flight) return flight;
    if (this.#pending.size >= MAX_FLIGHTS) {
      return Promise.reject(new Outage(`more than the limit of ${MAX_FLIGHTS} image lookups are under way`));
    }
    flight = start().finally(() => this.#pending.delete(key));
    this.#pending.set(key, flight);
    return flight;
  }
}
