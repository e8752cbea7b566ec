import { Cache } from '../../cluster/cache.ts';
import { typeKey } from '../../cluster/scan-types.ts';
import type { Session } from '../../cluster/session.ts';
import { every, pause } from '../../cluster/timing.ts';
import type { WorkQueue } from '../../cluster/work-queue.ts';
import type { ApiResource } from '../../kube/discovery.ts';
import { formatApiVersion, type Metadata, type Resource } from '../../kube/resource.ts';
import { objectsAt } from '../../values/json.ts';
import { referenceTo } from '../events/event.ts';
import type { Host } from '../framework/host.ts';
import { measuredQueue } from '../framework/queues.ts';
import { cleanupClient, deleteExactly } from './deleter.ts';
import { expiryOf, TTL_LABEL } from '../../rules/expiry.ts';

const PROPAGATION = 'cleanup.kyverno.io/propagation-policy';
const PROPAGATIONS = ['Foreground', 'Background', 'Orphan'];
const VERBS = ['list', 'watch', 'delete'];
const RULES_REVIEWS = { group: 'authorization.k8s.io', version: 'v1', resource: 'selfsubjectrulesreviews' };
// No Role can be in a namespace of this name, so the answer holds only cluster-wide rights.
const NO_NAMESPACE = '-';
const TICK_MS = 10_000;
const MAX_FIRST_LIST_MS = 2000;

interface Expiring {
  readonly metadata: Metadata;
  readonly at: number;
  readonly propagation: string | undefined;
}

/** Deletes resources whose ttl label has run out, of every type that it has the rights to. One serves each term. */
export class TtlController {
  readonly #host: Host;
  readonly #session: Session;
  readonly #watched = new Map<string, { type: ApiResource; cache: Cache<Expiring> }>();
  readonly #queue: WorkQueue;
  readonly #retrying = new Set<string>();

  constructor(host: Host, signal: AbortSignal) {
    this.#host = host;
    this.#session = { api: cleanupClient(host), log: host.log, signal };
    this.#queue = measuredQueue(host, signal, {
      name: 'ttl',
      concurrency: 4,
      maxRetryMs: 300_000,
      work: (item) => this.#expire(item),
      onFailure: (item) => this.#retrying.add(item),
    });
  }

  start(): void {
    const { signal } = this.#session;
    const types = measuredQueue(this.#host, signal, { name: 'ttl-types', work: () => this.#followRights() });
    types.add('');
    every(TICK_MS, signal, () => {
      types.add('');
      for (const [type, { cache }] of this.#watched)
        for (const key of cache.keys()) this.#schedule(type, key, cache.get(key));
    });
  }

  // Only what is due soon is queued, so that a resource which expires in a year holds no timer.
  #schedule(type: string, key: string, expiring: Expiring | undefined): void {
    const item = `${type} ${key}`;
    const remaining = (expiring?.at ?? Infinity) - Date.now();
    if (remaining < 2 * TICK_MS && !this.#retrying.has(item)) this.#queue.add(item, remaining + 1);
  }

  async #expire(item: string): Promise<void> {
    const [name = '', key = ''] = item.split(/ (.*)/);
    const watched = this.#watched.get(name);
    const expiring = watched?.cache.get(key);
    this.#retrying.delete(item);
    if (!watched || !expiring) return;
    if (expiring.at > Date.now()) return this.#schedule(name, key, expiring);
    await deleteExactly(this.#host, watched.type, expiring.metadata, undefined, expiring.propagation);
  }

  async #followRights(): Promise<void> {
    const review = await this.#session.api.create(RULES_REVIEWS, { spec: { namespace: NO_NAMESPACE } });
    const rules = objectsAt(review, 'status', 'resourceRules').filter((rule) => !rule.resourceNames);
    const has = (list: unknown, item: string): boolean =>
      Array.isArray(list) && (list.includes(item) || list.includes('*'));
    const allows = ({ group, resource }: ApiResource, verb: string): boolean =>
      rules.some((rule) => has(rule.verbs, verb) && has(rule.apiGroups, group) && has(rule.resources, resource));
    const wanted = new Map<string, ApiResource>();
    for (const type of this.#host.cluster.discovery.current.resources) {
      if (type.subresource || wanted.has(typeKey(type))) continue;
      if (VERBS.every((verb) => type.verbs.includes(verb) && allows(type, verb))) wanted.set(typeKey(type), type);
    }
    for (const [name, { type, cache }] of this.#watched) {
      if (wanted.get(name)?.version === type.version) continue;
      cache.stop();
      this.#watched.delete(name);
    }
    for (const [name, type] of wanted) {
      if (this.#watched.has(name)) continue;
      const cache = new Cache<Expiring>(
        this.#session,
        { ...type, labelSelector: TTL_LABEL, metadataOnly: true },
        {
          project: (resource) => this.#project(type, resource),
          onChange: (key, value) => this.#schedule(name, key, value),
        },
      );
      this.#watched.set(name, { type, cache });
      // Dozens of handshakes at once could hold up the renewal of the Lease, just as a term begins.
      await Promise.race([cache.ready, pause(MAX_FIRST_LIST_MS, this.#session.signal)]);
    }
  }

  #project(type: ApiResource, { metadata = {} }: Resource): Expiring | undefined {
    const { name = '', namespace, uid = '', resourceVersion = '', labels, annotations } = metadata;
    if (metadata.deletionTimestamp) return undefined;
    const ttl = labels?.[TTL_LABEL] ?? '';
    const at = expiryOf(ttl, Date.parse(metadata.creationTimestamp ?? ''));
    if (at === undefined) {
      this.#host.emit({
        source: 'cleanup',
        reason: 'PolicyError',
        action: 'None',
        regarding: referenceTo({ apiVersion: formatApiVersion(type), kind: type.kind, metadata }),
        message: `the ${TTL_LABEL} label "${ttl}" is neither a duration nor a date, and is ignored`,
      });
      return undefined;
    }
    const propagation = PROPAGATIONS.find((each) => each === annotations?.[PROPAGATION]);
    return { metadata: { name, ...(namespace && { namespace }), uid, resourceVersion }, at, propagation };
  }
}
