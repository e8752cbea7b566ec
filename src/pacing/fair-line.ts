import { currentRequester, type Requester } from './requester.ts';

/** A line in which namespaces take turns, and so do the requesters of one namespace. */
export class FairLine {
  readonly #waiting = new Map<string, Map<Requester, (() => void)[]>>();

  get isEmpty(): boolean {
    return this.#waiting.size === 0;
  }

  /** Resolves when `admitNext` comes to the caller. */
  join(requester: Requester = currentRequester()): Promise<void> {
    const neighbours = this.#waiting.get(requester.namespace) ?? new Map<Requester, (() => void)[]>();
    const own = neighbours.get(requester) ?? [];
    this.#waiting.set(requester.namespace, neighbours.set(requester, own));
    return new Promise((admit) => own.push(admit));
  }

  admitNext(): void {
    serveFirst(this.#waiting, (neighbours) => {
      serveFirst(neighbours, (own) => {
        own.shift()?.();
        return own.length;
      });
      return neighbours.size;
    });
  }
}

/** Moves the first entry to the end, or drops it if `serve` says that nothing of it is left. */
function serveFirst<K, V>(entries: Map<K, V>, serve: (value: V) => number): void {
  const [first] = entries;
  if (!first) return;
  entries.delete(first[0]);
  if (serve(first[1]) > 0) entries.set(...first);
}
