import { type ApiResource, Discovery } from '../kube/discovery.ts';
import { type GroupVersionKind, type GroupVersionResource, parseApiVersion } from '../kube/resource.ts';
import { messageOf } from '../values/errors.ts';
import { Cache } from './cache.ts';
import { CUSTOM_DEFINITIONS } from './core-types.ts';
import type { Session } from './session.ts';
import { every, pause } from './timing.ts';

const AGGREGATED = ['v2', 'v2beta1']
  .map((version) => `application/json;g=apidiscovery.k8s.io;v=${version};as=APIGroupDiscoveryList`)
  .join(',');
const API_SERVICES = { group: 'apiregistration.k8s.io', version: 'v1', resource: 'apiservices' };
// Discovery trails the definition that changes it, so a change is followed by several reads.
const SETTLING_MS = [50, 250, 1000, 3000];
const POLL_MS = 60_000;
const MIN_MS_BETWEEN_MISSES = 500;

type Served = { responseKind?: GroupVersionKind; verbs?: string[] };
type ServedResource = Served & { resource: string; scope: string; subresources?: (Served & { subresource: string })[] };
type ServedVersion = { version: string; freshness?: string; resources?: ServedResource[] };
type ServedGroup = { metadata?: { name?: string }; versions?: ServedVersion[] };

/** What the API server serves now. */
export class LiveDiscovery {
  readonly #session: Session;
  readonly #listeners = new Set<() => void>();
  #current = new Discovery([]);
  #reading: Promise<void> | undefined;
  #readAt = 0;
  #definitionChanges = 0;
  #apiServices: Cache<true> | undefined;

  constructor(session: Session) {
    this.#session = session;
  }

  /** The same object until something changes. */
  get current(): Discovery {
    return this.#current;
  }

  /** Rises whenever a CustomResourceDefinition or APIService changes, even if no kind came or went. */
  get definitionChanges(): number {
    return this.#definitionChanges;
  }

  onChange(listener: () => void, signal?: AbortSignal): void {
    this.#listeners.add(listener);
    signal?.addEventListener('abort', () => this.#listeners.delete(listener));
  }

  refresh(): Promise<void> {
    return (this.#reading ??= this.#read().finally(() => (this.#reading = undefined)));
  }

  /** Asks the server again before it says that there is no such kind. An empty `apiVersion` matches any. */
  async resolve(apiVersion: string | undefined, kind: string): Promise<ApiResource> {
    const wanted = { ...(apiVersion ? parseApiVersion(apiVersion) : {}), kind };
    if (!this.#current.findKind(wanted) && performance.now() - this.#readAt > MIN_MS_BETWEEN_MISSES) {
      await this.refresh();
    }
    const row = this.#current.findKind(wanted);
    if (!row) throw new UnknownKindError(`the cluster serves no kind ${kind}${apiVersion ? ` in ${apiVersion}` : ''}`);
    return row;
  }

  /** Keeps `current` true until the session ends. */
  follow(): void {
    const { signal, log } = this.#session;
    const refresh = (): Promise<void> =>
      this.refresh().catch((error: unknown) => log.debug({ error: messageOf(error) }, 'discovery failed'));
    let remaining: number[] = [];
    let isSettling = false;
    const settle = async (): Promise<void> => {
      this.#definitionChanges++;
      remaining = [...SETTLING_MS];
      if (isSettling) return;
      isSettling = true;
      for (let waited = 0; remaining.length > 0 && !signal.aborted; waited += SETTLING_MS[0]!) {
        await pause(SETTLING_MS[0]!, signal);
        if (waited < remaining[0]!) continue;
        remaining.shift();
        waited = 0;
        await refresh();
      }
      isSettling = false;
    };
    const watch = (type: GroupVersionResource): Cache<true> =>
      new Cache<true>(this.#session, { ...type, metadataOnly: true }, { project: () => true, onChange: settle });
    watch(CUSTOM_DEFINITIONS);
    this.#apiServices = watch(API_SERVICES);
    every(POLL_MS, signal, refresh);
  }

  async #read(): Promise<void> {
    const { api } = this.#session;
    const lists = await Promise.all(
      ['/api', '/apis'].map((path) => api.call('GET', path, { headers: { accept: AGGREGATED } })),
    );
    const groups = lists.flatMap((list) => (list as { items?: ServedGroup[] }).items ?? []);
    if (groups.length === 0)
      throw new Error('the API server lacks aggregated discovery, which came in Kubernetes 1.27');
    const rows = groups.flatMap(({ metadata, versions = [] }) =>
      versions.flatMap((served) => this.#rowsOf(metadata?.name ?? '', served)),
    );
    rows.push(...this.#unannounced(rows));
    this.#readAt = performance.now();
    if (JSON.stringify(rows) === JSON.stringify(this.#current.resources)) return;
    this.#current = new Discovery(rows);
    for (const listener of this.#listeners) listener();
  }

  /**
   * An API server that is starting leaves out custom kinds, so a version keeps its kinds for as long as it has an
   * APIService. Otherwise policies about them would drop out of the webhooks.
   */
  #unannounced(announced: readonly ApiResource[]): ApiResource[] {
    const serviceOf = ({ group, version }: ApiResource): string => `${version}.${group}`;
    const present = new Set(announced.map(serviceOf));
    return this.#current.resources.filter(
      (row) => !present.has(serviceOf(row)) && this.#apiServices?.get(serviceOf(row)),
    );
  }

  #rowsOf(group: string, { version, freshness, resources = [] }: ServedVersion): ApiResource[] {
    // An aggregated API that is down keeps its kinds, so that policies about them stay registered.
    if (freshness === 'Stale' && resources.length === 0) {
      return this.#current.resources.filter((row) => row.group === group && row.version === version);
    }
    return resources.flatMap(({ resource, responseKind, scope, verbs = [], subresources = [] }) => {
      const parent = { group, version, kind: responseKind?.kind ?? '', resource, namespaced: scope === 'Namespaced' };
      return [
        { ...parent, verbs },
        ...subresources.map(({ subresource, responseKind: body, verbs: subVerbs = [] }) => ({
          ...parent,
          subresource,
          verbs: subVerbs,
          // The server leaves out the group and version of a body that shares its parent's.
          ...(body && { bodyKind: body.version ? body : { group, version, kind: body.kind } }),
        })),
      ];
    });
  }
}

export class UnknownKindError extends Error {}
