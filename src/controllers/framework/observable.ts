import { Cache, withoutManagedFields } from '../../cluster/cache.ts';
import type { Address } from '../../cluster/paths.ts';
import type { Session } from '../../cluster/session.ts';
import type { Resource } from '../../kube/resource.ts';

/** Holds a value, and tells its listeners when that changes. */
export class Observable<T> {
  #value: T;
  readonly #listeners = new Set<(value: T, previous: T) => void>();

  constructor(value: T) {
    this.#value = value;
  }

  get value(): T {
    return this.#value;
  }

  set(value: T): void {
    const previous = this.#value;
    this.#value = value;
    for (const listener of this.#listeners) listener(value, previous);
  }

  onChange(listener: (value: T, previous: T) => void, signal?: AbortSignal): void {
    this.#listeners.add(listener);
    signal?.addEventListener('abort', () => this.#listeners.delete(listener));
  }

  /** Resolves once the value passes the test. */
  async until(holds: (value: T) => unknown): Promise<void> {
    const done = new AbortController();
    while (!holds(this.#value)) await new Promise((resolve) => this.onChange(resolve, done.signal));
    done.abort();
  }
}

/** Follows one named resource, which is undefined while there is none. RBAC may grant this by `resourceNames`. */
export async function watchOne(session: Session, address: Address): Promise<Observable<Resource | undefined>> {
  const resource = new Observable<Resource | undefined>(undefined);
  const collection = { ...address, fieldSelector: `metadata.name=${address.name}` };
  await new Cache(session, collection, { project: withoutManagedFields, onChange: (_, value) => resource.set(value) })
    .ready;
  return resource;
}
