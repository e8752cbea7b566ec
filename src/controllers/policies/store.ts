// Every replica watches the cluster's policies and exceptions, and compiles them into one set (this file).
// validator.ts judges a policy as it is applied, before the API server stores it.
import { Cache, keyOf, type WatchPosition } from '../../cluster/cache.ts';
import type { Cluster } from '../../cluster/cluster.ts';
import type { Address } from '../../cluster/paths.ts';
import { compile, type CompileOptions } from '../../engine/compile.ts';
import type { PolicySet } from '../../engine/policy-set.ts';
import { kindOf, type Resource } from '../../kube/resource.ts';
import type { Document } from '../../policy/document.ts';
import { summarizeDiagnostic } from '../../policy/format-diagnostic.ts';
import { KINDS, type KindDefinition } from '../../policy/kinds.ts';
import type { Policy } from '../../runtime/rule.ts';
import { deepEqual, isObject, type JsonObject, objectAt, objectsAt } from '../../values/json.ts';
import { formatJson, parseJson } from '../../values/json/text.ts';
import { Observable } from '../framework/observable.ts';
import type { ClusterSettings } from '../settings/settings.ts';
import { compileInSlices } from '../compile-in-slices.ts';

export interface StoreOptions {
  readonly exceptionNamespaces: readonly string[];
  readonly forceFailurePolicyIgnore: boolean;
}

export interface StoredPolicy {
  readonly address: Address & { name: string };
  readonly resourceVersion: string | undefined;
  /** A status repeats the policy's rules for Pod controllers and is seldom read, so it is kept as JSON text. */
  readonly statusText: string;
  /** The same object for as long as only the status changes. */
  readonly document: Document;
  /** A replica that has followed this kind up to this resource version has this document, or a later one. */
  readonly since: { readonly kind: string; readonly version: number };
}

/** Begins the message of a policy that is not Ready because the webhook configurations could not be written. */
export const NOT_REGISTERED = 'The webhook is not registered: ';

const WATCHED = KINDS.filter(({ role, storageVersion }) => storageVersion && ['policy', 'exception'].includes(role));

export function storedStatus(entry: StoredPolicy | undefined): JsonObject {
  return entry ? objectAt(parseJson(entry.statusText)) : {};
}

export function storeKey(resource: Resource): string {
  return `${resource.kind}.${kindOf(resource).group} ${keyOf(resource)}`;
}

/** The cluster's policies and exceptions, compiled. */
export class PolicyStore {
  readonly set = new Observable<PolicySet>(compile([]));
  /** The key of the policy that changed last, even if only its status did. */
  readonly touched = new Observable('');
  readonly stored = new Map<string, StoredPolicy>();
  readonly #cluster: Cluster;
  readonly #settings: Observable<ClusterSettings>;
  readonly #options: StoreOptions;
  readonly #amend: (value: Resource) => Resource;
  readonly #caches = new Map<string, Cache<string>>();
  /** In the order in which they run, with the key that each is sorted by. */
  readonly #sorted = { documents: [] as Document[], keys: [] as string[] };
  #positions: ReadonlyMap<string, WatchPosition> = new Map();
  #faults = new Map<Document, string>();
  #isStale = true;
  /** Whether a compilation is scheduled or under way. The first one is started by `start`. */
  #isBusy = true;

  /** `amend` gives a stored document as this server is to compile it. It may be given its own result. */
  constructor(
    cluster: Cluster,
    settings: Observable<ClusterSettings>,
    options: StoreOptions,
    amend = (value: Resource): Resource => value,
  ) {
    this.#amend = amend;
    this.#cluster = cluster;
    this.#settings = settings;
    this.#options = options;
  }

  get compileOptions(): CompileOptions {
    const { defaultRegistry, spellDefaultRegistry } = this.#settings.value;
    return { defaultRegistry, spellDefaultRegistry, exceptionNamespaces: this.#options.exceptionNamespaces };
  }

  /** Resolves once every kind has been listed, so that no set ever lacks some of them. */
  async start(): Promise<void> {
    await Promise.all(WATCHED.map((definition) => this.#watch(definition).ready));
    this.#settings.onChange(() => this.#invalidate());
    await this.#catchUp();
  }

  /** Amends the documents with these UIDs again, since what `amend` knows of them has changed. */
  amendAgain(uids: ReadonlySet<string>): void {
    for (const [key, entry] of this.stored) {
      const { value } = entry.document;
      const document = uids.has(value.metadata?.uid ?? '') && { value: this.#amend(value) };
      if (!document || deepEqual(document.value, value)) continue;
      this.stored.set(key, { ...entry, document });
      this.#place(value, document);
    }
  }

  /** Why a stored document is invalid. */
  faultOf(document: Document): string | undefined {
    return this.#faults.get(document);
  }

  get faulty(): Iterable<Document> {
    return this.#faults.keys();
  }

  /** For each kind, how far the compiled set has followed the cluster. */
  get positions(): ReadonlyMap<string, WatchPosition> {
    if (!this.#isBusy) this.#positions = this.#watchPositions();
    return this.#positions;
  }

  /** Whether some watch is failing, so that changes may be missed. */
  get isFailing(): boolean {
    return [...this.#caches.values()].some((cache) => cache.isFailing);
  }

  /** The generation of a classic policy that a leader last registered, as its status says. */
  registeredGeneration({ document }: Policy): number | undefined {
    const conditions = objectsAt(storedStatus(this.stored.get(storeKey(document.value))), 'conditions');
    const { observedGeneration, message } = conditions.find(({ type }) => type === 'Ready') ?? {};
    if (typeof observedGeneration !== 'number') return undefined;
    return String(message).startsWith(NOT_REGISTERED) ? 0 : observedGeneration;
  }

  #watch({ group, kind, plural, storageVersion = '' }: KindDefinition): Cache<string> {
    const { current } = this.#cluster.discovery;
    const served = current.findKind({ group, version: storageVersion, kind }) ?? current.findKind({ group, kind });
    if (!served) this.#cluster.log.warn({ kind, group }, 'the cluster has no CRD for this kind yet');
    const type = { group, version: served?.version ?? storageVersion, resource: plural };
    const cache = new Cache(this.#cluster, type, {
      optional: true,
      project: (resource) => this.#put(type, resource),
      onChange: (_, key, previous = '') => {
        const gone = key === undefined && this.stored.get(previous);
        if (gone) {
          this.stored.delete(previous);
          this.#place(gone.document.value, undefined);
        }
        this.touched.set(key ?? previous);
      },
    });
    this.#caches.set(`${plural}.${group}`, cache);
    return cache;
  }

  #put(type: Address, resource: Resource): string {
    const key = storeKey(resource);
    const { status, ...rest } = resource;
    const { managedFields: _, resourceVersion, ...metadata } = resource.metadata ?? {};
    const value = this.#amend(this.#overridden(Object.assign(rest, { metadata })));
    const known = this.stored.get(key);
    const isKnown = known && deepEqual(known.document.value, value);
    const document = isKnown ? known.document : { value };
    // Versions go back when etcd is restored.
    const version = Math.min(Number(resourceVersion) || 0, isKnown ? known.since.version : Infinity);
    const since = { kind: `${type.resource}.${type.group}`, version };
    // An object that starts with a spread and then gains a field gets a hidden class of its own, of some 250 bytes.
    const address = { namespace: metadata.namespace, name: metadata.name ?? '', ...type };
    this.stored.set(key, { address, resourceVersion, statusText: formatJson(status ?? {}), document, since });
    if (!isKnown) this.#place(value, document);
    return key;
  }

  /** Adds, replaces or removes one document, so that an edit does not sort them all again. */
  #place({ apiVersion = '', kind, metadata }: Resource, document: Document | undefined): void {
    // Cluster-wide policies come first, so that a namespace's own mutate last.
    const key = `${metadata?.namespace ?? ''} ${metadata?.name} ${kind} ${apiVersion}`;
    const { documents, keys } = this.#sorted;
    let [at, end] = [0, keys.length];
    while (at < end) {
      const middle = (at + end) >> 1;
      if ((keys[middle] as string) < key) at = middle + 1;
      else end = middle;
    }
    const replaced = keys[at] === key ? 1 : 0;
    keys.splice(at, replaced, ...(document ? [key] : []));
    documents.splice(at, replaced, ...(document ? [document] : []));
    this.#invalidate();
  }

  #overridden(value: Resource): Resource {
    const { spec, kind = '' } = value;
    const hasFailurePolicy = /^(?:Cluster)?Policy$|(?:Validating|Mutating)Policy$/.test(kind);
    if (!this.#options.forceFailurePolicyIgnore || !isObject(spec)) return value;
    if (kind.endsWith('GeneratingPolicy')) {
      const annotations = { ...value.metadata?.annotations, 'thyra.io/failure-policy': 'Ignore' };
      return { ...value, metadata: { ...value.metadata, annotations } };
    }
    if (!hasFailurePolicy) return value;
    const webhook = spec.webhookConfiguration;
    const nested = isObject(webhook) && webhook.failurePolicy;
    const override: JsonObject = { failurePolicy: 'Ignore' };
    return {
      ...value,
      spec: { ...spec, ...(nested ? { webhookConfiguration: { ...webhook, ...override } } : override) },
    };
  }

  #watchPositions(): ReadonlyMap<string, WatchPosition> {
    return new Map(Array.from(this.#caches, ([kind, cache]) => [kind, cache.position]));
  }

  #invalidate(): void {
    if (!this.#isBusy) setImmediate(() => void this.#catchUp());
    this.#isStale = this.#isBusy = true;
  }

  /** Reviews go on during a long compilation, and so do the watches. What they bring is left for the next one. */
  async #catchUp(): Promise<void> {
    this.#isStale = false;
    await this.#compile();
    this.#isBusy = false;
    if (this.#isStale) this.#invalidate();
  }

  async #compile(): Promise<void> {
    const positions = this.#watchPositions();
    const previous = this.set.value;
    const documents = [...this.#sorted.documents];
    const options = { ...this.compileOptions, previous };
    let set = await compileInSlices(documents, options);
    this.#noteFaults(set);
    const { unenforced } = set;
    if (unenforced.size > 0) {
      // A policy whose match cannot be read any more guards nothing, so this replica enforces it as it last was.
      const guarding = previous.policies.filter(({ document }) => !previous.unenforced.has(document));
      const earlier = new Map(guarding.map(({ document }) => [document.value.metadata?.uid, document]));
      const standIn = (document: Document): Document =>
        (unenforced.has(document) && earlier.get(document.value.metadata?.uid)) || document;
      set = await compileInSlices(documents.map(standIn), options);
    }
    this.#cluster.log.info({ policies: set.policies.length, exceptions: set.exceptions.length }, 'loaded the policies');
    this.#positions = positions;
    this.set.set(set);
  }

  #noteFaults({ diagnostics, unenforced }: PolicySet): void {
    const known = this.#faults;
    this.#faults = new Map();
    for (const diagnostic of diagnostics) {
      const { severity, document } = diagnostic;
      if (severity !== 'error' || this.#faults.has(document)) continue;
      const error = summarizeDiagnostic(diagnostic);
      this.#faults.set(document, error);
      const message = unenforced.has(document) ? 'a policy is invalid and NOT ENFORCED' : 'a policy is invalid';
      if (!known.has(document)) this.#cluster.log.warn({ policy: storeKey(document.value), error }, message);
    }
  }
}
