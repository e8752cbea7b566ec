import { tolerate } from '../../cluster/api-error.ts';
import type { Cluster } from '../../cluster/cluster.ts';
import { WorkQueue } from '../../cluster/work-queue.ts';
import type { Document } from '../../policy/document.ts';
import type { Policy } from '../../runtime/rule.ts';
import { deepEqual, isObject, type Json, type JsonObject } from '../../values/json.ts';
import { storeKey, type PolicyStore } from '../policies/store.ts';
import type { Registrar } from '../webhooks/registrar.ts';
import { isReported, statusOf } from './describe.ts';
import { ReadPermissions, RECHECK_MILLISECONDS } from './permissions.ts';

/** Writes each policy's status. Ready means that the API server has been told to send its requests. */
export class StatusWriter {
  readonly #cluster: Cluster;
  readonly #store: PolicyStore;
  readonly #registered: Registrar['registered'];
  readonly #permissions: ReadPermissions;
  readonly #added = new Map<string, { uid: unknown; fields: JsonObject }>();
  /** The API server may prune or default what is written, so what is stored cannot say whether it is current. */
  readonly #written = new WeakMap<Document, { wanted: JsonObject; stored: Json | undefined }>();
  #compiled = new Map<Document, Policy>();
  #queue: WorkQueue | undefined;

  constructor(cluster: Cluster, store: PolicyStore, registered: Registrar['registered']) {
    this.#cluster = cluster;
    this.#store = store;
    this.#registered = registered;
    this.#permissions = new ReadPermissions(cluster.api);
    store.touched.onChange((key) => {
      if (!store.stored.has(key)) this.#added.delete(key);
      else this.#queue?.add(key);
    });
  }

  lead(signal: AbortSignal): void {
    const options = { name: 'status', work: (key: string) => this.#write(key), concurrency: 4 };
    const queue = (this.#queue = new WorkQueue({ log: this.#cluster.log, signal }, options));
    const index = (): void => {
      this.#compiled = new Map(this.#store.set.value.policies.map((policy) => [policy.document, policy]));
      for (const [key, { document }] of this.#store.stored)
        if (!this.#compiled.has(document) || this.#store.faultOf(document)) queue.add(key);
    };
    this.#store.set.onChange(index, signal);
    this.#registered.onChange(({ policies, fault }, before) => {
      for (const policy of this.#store.set.value.policies) {
        const isNews = policies.has(policy) ? !before.policies.has(policy) : fault !== before.fault;
        if (isNews) queue.add(storeKey(policy.document.value));
      }
    }, signal);
    index();
  }

  add({ document: { value } }: Policy, fields: JsonObject): void {
    const key = storeKey(value);
    if (!this.#store.stored.has(key)) return;
    const earlier = this.#addedTo(value.metadata?.uid, key);
    const all = [earlier.conditions, fields.conditions].flat().filter(isObject);
    const conditions = [...new Map(all.map((item) => [item.type, item])).values()];
    this.#added.set(key, { uid: value.metadata?.uid, fields: { ...earlier, ...fields, conditions } });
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
    const { document, address, resourceVersion = '', status: stored } = entry;
    const policy = this.#compiled.get(document);
    const { policies, fault: unregistered } = this.#registered.value;
    const isEnforced = policy && policies.has(policy);
    const fault = this.#store.faultOf(document) ?? (isEnforced || !policy ? undefined : unregistered);
    // It is on its way, and will be queued again when it has arrived or failed to.
    if (!isEnforced && !fault) return;
    const missingPermissions = policy && isReported(policy) ? await this.#permissions.missingFor(policy) : [];
    if (missingPermissions.length > 0) this.#queue?.add(key, RECHECK_MILLISECONDS);
    const added = this.#addedTo(document.value.metadata?.uid, key);
    const wanted = statusOf({
      kind,
      generation: document.value.metadata?.generation,
      policy,
      fault,
      missingPermissions,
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
    if (written) this.#written.set(document, { wanted, stored: written.status });
  }
}
