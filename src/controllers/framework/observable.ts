/** A value that changes, and those who want to know. */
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
