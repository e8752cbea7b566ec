import type { Resource } from '../kube/resource.ts';
import { hasStatus } from './api-error.ts';
import type { Collection } from './paths.ts';
import type { Session } from './session.ts';
import { childController } from './timing.ts';
import { follow } from './watch.ts';

export interface CacheOptions<T> {
  /** Gives the part of a resource to keep, or undefined to leave the resource out. */
  readonly project: (resource: Resource) => T | undefined;
  /** This is called for the first list too. `value` is undefined for a resource that has gone. */
  readonly onChange?: (key: string, value: T | undefined, previous: T | undefined) => void;
  /** Counts a type that the server does not serve yet as empty, so that the cache becomes ready. */
  readonly optional?: boolean;
  /** This is called when a list or watch fails. The cache tries again by itself. */
  readonly onFailure?: (error: unknown) => void;
}

/** How far a cache has followed its collection, in resource versions. They can be compared within one collection. */
export interface WatchPosition {
  /** The latest change that it has seen. */
  readonly newest: number;
  /** It has seen every change up to here. */
  readonly reached: number;
}

/** `namespace/name`, or the bare name of a cluster-wide resource. */
export function keyOf({ metadata }: Resource): string {
  return metadata?.namespace ? `${metadata.namespace}/${metadata.name}` : (metadata?.name ?? '');
}

export function withoutManagedFields(resource: Resource): Resource {
  if (!resource.metadata?.managedFields) return resource;
  const { managedFields: _, ...metadata } = resource.metadata;
  return { ...resource, metadata };
}

/** A projection of a collection, kept current by a watch. A value stays identical until its resource changes. */
export class Cache<T> {
  /** Resolves after the first whole list, however many tries that takes. */
  readonly ready: Promise<void>;
  readonly #entries = new Map<string, { value: T; version: string | undefined }>();
  readonly #options: CacheOptions<T>;
  readonly #life: AbortController;
  #synced = false;
  #isFailing = false;
  #position: WatchPosition = { newest: 0, reached: 0 };

  constructor({ api, log, signal }: Session, collection: Collection, options: CacheOptions<T>) {
    this.#options = options;
    this.#life = childController(signal);
    this.ready = new Promise((resolve) => {
      let unseen = new Set<string>();
      const markSynced = (): void => {
        this.#synced = true;
        resolve();
      };
      // A list comes in the order of names, so what it has shown counts only once it is whole.
      let newestListed: number | undefined;
      const advance = (resource: Resource): void => {
        const version = Number(resource.metadata?.resourceVersion) || 0;
        if (newestListed === undefined) this.#position = { newest: version, reached: version };
        else newestListed = Math.max(newestListed, version);
      };
      void follow({ api, log, signal: this.#life.signal }, collection, {
        listing: () => {
          unseen = new Set(this.#entries.keys());
          newestListed = 0;
        },
        seen: (resource) => {
          const key = keyOf(resource);
          unseen.delete(key);
          advance(resource);
          this.#put(key, resource);
        },
        listed: (version) => {
          for (const key of unseen) this.#remove(key);
          unseen.clear();
          this.#position = { newest: newestListed ?? 0, reached: Number(version) || 0 };
          newestListed = undefined;
          markSynced();
        },
        watching: () => (this.#isFailing = false),
        deleted: (resource) => {
          advance(resource);
          this.#remove(keyOf(resource));
        },
        failed: (error) => {
          const isAbsent = options.optional && hasStatus(error, 404);
          this.#isFailing = !isAbsent;
          if (isAbsent) markSynced();
          options.onFailure?.(error);
        },
      });
    });
  }

  get synced(): boolean {
    return this.#synced;
  }

  get position(): WatchPosition {
    return this.#position;
  }

  /** Whether its last list or watch failed, so that it may be missing changes. */
  get isFailing(): boolean {
    return this.#isFailing;
  }

  get size(): number {
    return this.#entries.size;
  }

  get(key: string): T | undefined {
    return this.#entries.get(key)?.value;
  }

  keys(): string[] {
    return [...this.#entries.keys()];
  }

  values(): T[] {
    return Array.from(this.#entries.values(), (entry) => entry.value);
  }

  stop(): void {
    this.#life.abort();
  }

  #put(key: string, resource: Resource): void {
    const version = resource.metadata?.resourceVersion;
    const previous = this.#entries.get(key);
    if (previous && version !== undefined && previous.version === version) return;
    const value = this.#options.project(resource);
    if (value === undefined) return this.#remove(key);
    this.#entries.set(key, { value, version });
    this.#options.onChange?.(key, value, previous?.value);
  }

  #remove(key: string): void {
    const previous = this.#entries.get(key);
    if (!previous) return;
    this.#entries.delete(key);
    this.#options.onChange?.(key, undefined, previous.value);
  }
}
