import { LRUCache } from 'lru-cache';
import type { Resource } from '../kube/resource.ts';
import type { Awaitable, ResourceRef } from '../runtime/ports.ts';
import { Cache, withoutManagedFields } from './cache.ts';
import type { Cluster } from './cluster.ts';
import { CONFIG_MAPS, NAMESPACES } from './core-types.ts';

const MAX_WATCHED_CONFIG_MAPS = 100;
const MAX_REMEMBERED_READS = 1000;
const UNUSED_WATCH_MS = 600_000;

/**
 * Reads single resources. A server answers for Namespaces, and for the ConfigMaps that policies have asked for, from
 * watches that start on first use. What a watch lacks may be newer than it, so a miss is read from the API server.
 */
export class ResourceReader {
  readonly #cluster: Cluster;
  #namespaces: Cache<Resource> | undefined;
  readonly #configMaps = new LRUCache<string, Cache<Resource>>({
    max: MAX_WATCHED_CONFIG_MAPS,
    ttl: UNUSED_WATCH_MS,
    updateAgeOnGet: true,
    dispose: (cache) => cache.stop(),
  });
  readonly #remembered = new LRUCache<string, Promise<Resource | undefined> | Resource>({ max: MAX_REMEMBERED_READS });

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  get(ref: ResourceRef): Awaitable<Resource | undefined> {
    if (!this.#cluster.follows) return this.#readOnce(ref);
    if (ref.apiVersion !== 'v1' || ref.subresource) return this.#cluster.read(ref);
    if (ref.kind === 'Namespace') {
      this.#namespaces ??= new Cache(this.#cluster, NAMESPACES, { project: withoutManagedFields });
      return this.#namespaces.get(ref.name) ?? this.#cluster.read(ref);
    }
    if (ref.kind !== 'ConfigMap') return this.#cluster.read(ref);
    const key = `${ref.namespace}/${ref.name}`;
    return this.#configMaps.get(key)?.get(key) ?? this.#readAndWatch(key, ref);
  }

  async #readAndWatch(key: string, ref: ResourceRef): Promise<Resource | undefined> {
    const found = await this.#cluster.read(ref);
    this.#configMaps.purgeStale();
    // When every watch is in use the rest are read each time, which is cheaper than restarting watches in turn.
    if (found && !this.#configMaps.has(key) && this.#configMaps.size < MAX_WATCHED_CONFIG_MAPS) {
      const one = { ...CONFIG_MAPS, namespace: ref.namespace, fieldSelector: `metadata.name=${ref.name}` };
      this.#configMaps.set(key, new Cache(this.#cluster, one, { project: withoutManagedFields }));
    }
    return found;
  }

  #readOnce(ref: ResourceRef): Awaitable<Resource | undefined> {
    const key = JSON.stringify(ref);
    const known = this.#remembered.get(key);
    if (known) return known;
    const reading = this.#cluster.read(ref).then((found) => {
      if (found) this.#remembered.set(key, found);
      return found;
    });
    this.#remembered.set(key, reading);
    return reading;
  }
}
