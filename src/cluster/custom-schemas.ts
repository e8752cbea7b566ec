import { LRUCache } from 'lru-cache';
import type { GroupVersionKind } from '../kube/resource.ts';
import type { Awaitable } from '../runtime/ports.ts';
import { type JsonObject, valueAt } from '../values/json.ts';
import type { Cluster } from './cluster.ts';
import { CUSTOM_DEFINITIONS } from './core-types.ts';

const MAX_SCHEMAS = 64;

type Entry = { schema: JsonObject | undefined; definitionChanges: number };

/** The schemas of custom resources, read from their definitions when first asked for. */
export class CustomSchemas {
  readonly #cluster: Cluster;
  readonly #known = new LRUCache<string, Entry>({ max: MAX_SCHEMAS });

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  get(kind: GroupVersionKind): Awaitable<JsonObject | undefined> {
    const { api, discovery } = this.#cluster;
    const { definitionChanges } = discovery;
    const row = discovery.current.findKind(kind);
    if (!row?.group.includes('.')) return undefined;
    const name = `${row.resource}.${row.group}`;
    const key = `${name}/${row.version}`;
    const known = this.#known.get(key);
    if (known?.definitionChanges === definitionChanges) return known.schema;
    return api.get({ ...CUSTOM_DEFINITIONS, name }).then((definition) => {
      const versions = (valueAt(definition, ['spec', 'versions']) ?? []) as JsonObject[];
      const served = versions.find((version) => version.name === row.version);
      const schema = valueAt(served, ['schema', 'openAPIV3Schema']) as JsonObject | undefined;
      this.#known.set(key, { schema, definitionChanges });
      return schema;
    });
  }
}
