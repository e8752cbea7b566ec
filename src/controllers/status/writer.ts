// The leader writes each policy's status. Ready means that the API server has been told to send the policy's requests,
// and that every ready replica has loaded it. describe.ts gives the status its shape.
import { tolerate } from '../../cluster/api-error.ts';
import type { Cluster } from '../../cluster/cluster.ts';
import { WorkQueue } from '../../cluster/work-queue.ts';
import type { Document } from '../../policy/document.ts';
import type { Policy } from '../../runtime/rule.ts';
import { deepEqual, isObject, type Json, type JsonObject } from '../../values/json.ts';
import { listChanges } from '../../values/list-changes.ts';
import { NOT_REGISTERED, storedStatus, storeKey, type PolicyStore } from '../policies/store.ts';
import type { Replicas } from '../replicas/replicas.ts';
import type { Registrar } from '../webhooks/registrar.ts';
import { isReported, statusOf } from './describe.ts';
import { ReadPermissions, RECHECK_MILLISECONDS } from './permissions.ts';

export class StatusWriter {
  /** Each gives the reasons, if any, why a policy cannot do its work. */
  readonly checks: ((policy: Policy) => Promise<readonly string[]>)[] = [];
  readonly #cluster: Cluster;
  readonly #store: PolicyStore;
  readonly #registrar: Registrar;
  readonly #replicas: Replicas;
  readonly #permissions: ReadPermissions;
  readonly #added = new Map<string, { uid: unknown; fields: JsonObject }>();
  /** The API server may prune or default what is written, so what is stored cannot say whether it is current. */
  readonly #written = new WeakMap<Document, { wanted: JsonObject; stored: Json | undefined }>();
  readonly #compiled = new WeakMap<Document, Policy>();
  readonly #awaitingReplicas = new Set<string>();
  #queue: WorkQueue | undefined;

  constructor(cluster: Cluster, store: PolicyStore, registrar: Registrar, replicas: Replicas) {
    this.#cluster = cluster;
    this.#store = store;
    this.#registrar = registrar;
    this.#replicas = replicas;
    this.#permissions = new ReadPermissions(cluster.api);
    store.touched.onChange((key) => {
      if (!store.stored.has(key)) this.#added.delete(key);
      else this.#queue?.add(key);
    });
    store.set.onChange((set, previous) => {
      for (const policy of listChanges(previous.policies, set.policies).added)
        this.#compiled.set(policy.document, policy);
      for (const { value } of store.faulty) this.#queue?.add(storeKey(value));
    });
    registrar.registered.onChange(({ added, fault }, before) => {
      const failed =
        fault === before.fault ? [] : store.set.value.policies.filter((each) => !registrar.isRegistered(each));
      for (const { document } of [...added, ...failed]) this.#queue?.add(storeKey(document.value));
    });
    replicas.changed.onChange(() => {
      for (const key of this.#awaitingReplicas) {
        const entry = store.stored.get(key);
        if (entry && !replicas.haveLoaded(entry)) continue;
        this.#awaitingReplicas.delete(key);
        this.#queue?.add(key);
      }
    });
  }

  lead(signal: AbortSignal): void {
    // There is one key for each stored policy at most, so the queue needs no bound of its own.
    const options = { name: 'status', work: (key: string) => this.#write(key), concurrency: 4 };
    this.#queue = new WorkQueue({ log: this.#cluster.log, signal }, options);
    for (const key of this.#store.stored.keys()) this.#queue.add(key);
  }

  add({ document }: Policy, fields: JsonObject): void {
    const key = storeKey(document.value);
    if (!this.#store.stored.has(key)) return;
    const earlier = this.#addedTo(document.value.metadata?.uid, key);
    const all = [earlier.conditions, fields.conditions].flat().filter(isObject);
    const conditions = [...new Map(all.map((item) => [item.type, item])).values()];
    this.#added.set(key, { uid: document.value.metadata?.uid, fields: { ...earlier, ...fields, conditions } });
    this.#queue?.add(key);
  }

  #addedTo(uid: unknown, key: string): JsonObject {
    const added = this.#added.get(key);
    return added && added.uid === uid ? added.fields : {};
  }

  async #write(key: string): Promise<void> {
    const entry = this.#store.stored.get(key);
    const kind = entry?.document.value.kind ?? '';
    if (!entry || kind === 'PolicyException') return;
    const { document, address, resourceVersion = '' } = entry;
    const stored = storedStatus(entry);
    const policy = this.#compiled.get(document);
    const isRegistered = policy && this.#registrar.isRegistered(policy);
    const failure = this.#registrar.registered.value.fault;
    const fault = policy && !isRegistered ? failure && NOT_REGISTERED + failure : this.#store.faultOf(document);
    // The policy is on its way, and is queued again when it has arrived or failed to.
    if (!isRegistered && !fault) return;
    if (isRegistered && !this.#replicas.haveLoaded(entry)) return void this.#awaitingReplicas.add(key);
    const missingPermissions = policy && isReported(policy) ? await this.#permissions.missingFor(policy) : [];
    const obstacles = policy ? (await Promise.all(this.checks.map((check) => check(policy)))).flat() : [];
    if (missingPermissions.length + obstacles.length > 0) this.#queue?.add(key, RECHECK_MILLISECONDS);
    const added = this.#addedTo(document.value.metadata?.uid, key);
    const wanted = statusOf({
      kind,
      generation: document.value.metadata?.generation,
      policy,
      fault,
      missingPermissions,
      obstacles,
      stored,
      added,
    });
    const last = this.#written.get(document);
    if (deepEqual(wanted, stored) || (deepEqual(last?.wanted, wanted) && deepEqual(last?.stored, stored))) return;
    const patch = [
      { op: 'replace', path: '/metadata/resourceVersion', value: resourceVersion },
      { op: 'add', path: '/status', value: wanted },
    ];
    // A conflict means a newer version, whose arrival queues the policy again.
    const written = await tolerate(
      this.#cluster.api.patch({ ...address, subresource: 'status' }, 'json', patch),
      404,
      409,
    );
    if (written && !deepEqual(written.status, wanted)) this.#written.set(document, { wanted, stored: written.status });
  }
}
