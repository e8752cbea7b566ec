/** With more namespaces than this, one list of the whole cluster is cheaper than one of each. */
const MAX_LISTS = 50;
const NAME = /^[a-z\d-]*$/;

/** The namespaces that some changes concern, so that one tenant's edit does not have the whole cluster listed. */
export class Namespaces {
  /** This is undefined for all of them. */
  #names: Set<string> | undefined = new Set();

  get names(): Iterable<string> | undefined {
    return this.#names;
  }

  get isEmpty(): boolean {
    return this.#names?.size === 0;
  }

  /** The namespace of each list that is needed to see them all. Undefined is the whole cluster. */
  get lists(): (string | undefined)[] {
    return this.#names && this.#names.size <= MAX_LISTS ? [...this.#names] : [undefined];
  }

  /** Undefined stands for all namespaces, and so does a wildcard. */
  add(patterns: Iterable<string> | undefined): void {
    for (const pattern of patterns ?? ['*']) {
      if (!NAME.test(pattern)) this.#names = undefined;
      else if (pattern) this.#names?.add(pattern);
    }
  }

  has(namespace = ''): boolean {
    return this.#names?.has(namespace) ?? true;
  }
}
