// A GlobalContextEntry caches an API call or a list of resources, so that policies can read it without a lookup of their
// own. This folder keeps that data current on every replica.
import { Cache, withoutManagedFields } from '../../cluster/cache.ts';
import { tolerate } from '../../cluster/api-error.ts';
import type { Cluster } from '../../cluster/cluster.ts';
import { WorkQueue } from '../../cluster/work-queue.ts';
import type { Resource } from '../../kube/resource.ts';
import { andThen, type Awaitable, MissingEntryError, type Ports } from '../../runtime/ports.ts';
import { kindIn } from '../../runtime/scoped-client.ts';
import { deepEqual, valueAt, type Json } from '../../values/json.ts';
import { referenceTo, type PolicyEvent } from '../events/event.ts';
import { condition, mergeConditions, timestamp } from '../status/conditions.ts';
import { CachedEntry } from './entry.ts';
import type { ProjectElsewhere } from './projection.ts';

const MAX_ENTRIES = 1000;
const MIN_STATUS_MILLISECONDS = 10_000;
const KIND = { group: 'kyverno.io', kind: 'GlobalContextEntry' };

/** The cluster's GlobalContextEntries. Every replica loads their data, and the leader writes their status. */
export class GlobalContext {
  readonly #cluster: Cluster;
  readonly #type: { group: string; version: string; resource: string };
  readonly #entries = new Map<string, CachedEntry>();
  readonly #elsewhere: ProjectElsewhere;
  #statuses: WorkQueue | undefined;

  constructor(cluster: Cluster, elsewhere: ProjectElsewhere) {
    this.#elsewhere = elsewhere;
    this.#cluster = cluster;
    const version = cluster.discovery.current.findKind(KIND)?.version ?? 'v2beta1';
    this.#type = { group: KIND.group, version, resource: 'globalcontextentries' };
  }

  start(ports: Ports): Promise<void> {
    const onChange = (name: string, resource: Resource | undefined): void => this.#update(name, resource, ports);
    return new Cache(this.#cluster, this.#type, { project: withoutManagedFields, onChange, optional: true }).ready;
  }

  read(name: string, projection = ''): Awaitable<Json> {
    const entry = this.#entries.get(name);
    if (!entry) throw new MissingEntryError(name);
    return entry.read(projection);
  }

  kindOf(name: string): Awaitable<Json | undefined> {
    const data = this.read(name);
    return andThen(data, kindIn);
  }

  lead(signal: AbortSignal, emit: (event: PolicyEvent) => void): void {
    const work = (name: string): Promise<void> => this.#writeStatus(name, emit);
    this.#statuses = new WorkQueue({ log: this.#cluster.log, signal }, { name: 'global-context', work });
    for (const name of this.#entries.keys()) this.#statuses.add(name);
  }

  #update(name: string, resource: Resource | undefined, ports: Ports): void {
    const known = this.#entries.get(name);
    const isSame = known?.resource.metadata?.uid === resource?.metadata?.uid;
    if (isSame && deepEqual(known?.resource.spec, resource?.spec)) return;
    known?.stop();
    this.#entries.delete(name);
    if (!resource) return;
    if (this.#entries.size >= MAX_ENTRIES) {
      return this.#cluster.log.warn({ entry: name }, `at most ${MAX_ENTRIES} global context entries are loaded`);
    }
    const entry = new CachedEntry(this.#cluster, ports, resource, this.#elsewhere);
    this.#entries.set(name, entry);
    entry.state.onChange((state = { fault: '' }, previous) => {
      const isNews = !previous || 'fault' in state !== 'fault' in previous;
      this.#statuses?.add(name, isNews ? 0 : MIN_STATUS_MILLISECONDS);
    });
    this.#statuses?.add(name);
  }

  async #writeStatus(name: string, emit: (event: PolicyEvent) => void): Promise<void> {
    const { api } = this.#cluster;
    const state = this.#entries.get(name)?.state.value;
    const stored = state && (await api.get({ ...this.#type, name }));
    if (!state || !stored) return;
    const fault = 'fault' in state ? state.fault : undefined;
    const earlier = valueAt(stored, ['status', 'conditions']);
    const conditions = mergeConditions(
      earlier,
      [condition('Ready', !fault, fault ?? 'Ready')],
      stored.metadata?.generation,
    );
    const status = { conditions, ...(!fault && { lastRefreshTime: timestamp() }) };
    await tolerate(api.patch({ ...this.#type, name, subresource: 'status' }, 'merge', { status }), 404);
    if (fault && !deepEqual(earlier, conditions)) {
      emit({
        source: 'admission',
        reason: 'PolicyError',
        action: 'None',
        regarding: referenceTo(stored),
        message: fault,
      });
    }
  }
}
