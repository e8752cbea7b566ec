import { Cache, keyOf } from '../../cluster/cache.ts';
import type { Cluster } from '../../cluster/cluster.ts';
import type { Address } from '../../cluster/paths.ts';
import { compile, type CompileOptions } from '../../engine/compile.ts';
import type { PolicySet } from '../../engine/policy-set.ts';
import { kindOf, type Resource } from '../../kube/resource.ts';
import type { Document } from '../../policy/document.ts';
import { summarizeDiagnostic } from '../../policy/format-diagnostic.ts';
import { KINDS, type KindDefinition } from '../../policy/kinds.ts';
import type { Policy } from '../../runtime/rule.ts';
import { deepEqual, isObject, type JsonObject, objectsAt } from '../../values/json.ts';
import { Observable } from '../framework/observable.ts';
import type { ClusterSettings } from '../settings/settings.ts';

export interface StoreOptions {
  readonly exceptionNamespaces: readonly string[];
  readonly forceFailurePolicyIgnore: boolean;
}

export interface StoredPolicy {
  readonly address: Address & { name: string };
  readonly resourceVersion: string | undefined;
  readonly status: JsonObject;
  /** The same object for as long as only the status changes. */
  readonly document: Document;
}

const WATCHED = KINDS.filter(({ role, storageVersion }) => storageVersion && ['policy', 'exception'].includes(role));

export function storeKey(resource: Resource): string {
  return `${resource.kind}.${kindOf(resource).group} ${keyOf(resource)}`;
}

/** The cluster's policies and exceptions, compiled. */
export class PolicyStore {
  readonly set = new Observable<PolicySet>(compile([]));
  /** The key of what changed last, if only in its status. */
  readonly touched = new Observable('');
  readonly stored = new Map<string, StoredPolicy>();
  readonly #cluster: Cluster;
  readonly #settings: Observable<ClusterSettings>;
  readonly #options: StoreOptions;
  #faults = new Map<Document, string>();
  #isStale = true;

  constructor(cluster: Cluster, settings: Observable<ClusterSettings>, options: StoreOptions) {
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
    this.#compile();
    this.#settings.onChange(() => this.#invalidate());
  }

  /** Why a stored document is invalid. */
  faultOf(document: Document): string | undefined {
    return this.#faults.get(document);
  }

  /** Whether a leader has said, of this version of a classic policy or a later one, that it is registered. */
  isReady({ document: { value } }: Policy): boolean {
    return objectsAt(this.stored.get(storeKey(value))?.status, 'conditions').some(
      ({ type, status, observedGeneration }) =>
        type === 'Ready' && status === 'True' && Number(observedGeneration) >= (value.metadata?.generation ?? 0),
    );
  }

  #watch({ group, kind, plural, storageVersion = '' }: KindDefinition): Cache<string> {
    const { current } = this.#cluster.discovery;
    const served = current.findKind({ group, version: storageVersion, kind }) ?? current.findKind({ group, kind });
    if (!served) this.#cluster.log.warn({ kind, group }, 'the cluster has no CRD for this kind yet');
    const type = { group, version: served?.version ?? storageVersion, resource: plural };
    return new Cache(this.#cluster, type, {
      optional: true,
      project: (resource) => this.#put(type, resource),
      onChange: (_, key, previous = '') => {
        if (key === undefined && this.stored.delete(previous)) this.#invalidate();
        this.touched.set(key ?? previous);
      },
    });
  }

  #put(type: Address, resource: Resource): string {
    const key = storeKey(resource);
    const { status, ...rest } = resource;
    const { managedFields: _, resourceVersion, ...metadata } = resource.metadata ?? {};
    const value = this.#overridden({ ...rest, metadata });
    const known = this.stored.get(key)?.document;
    const document = known && deepEqual(known.value, value) ? known : { value };
    const address = { ...type, namespace: metadata.namespace, name: metadata.name ?? '' };
    this.stored.set(key, { address, resourceVersion, status: isObject(status) ? status : {}, document });
    if (document !== known) this.#invalidate();
    return key;
  }

  #overridden(value: Resource): Resource {
    const { spec, kind = '' } = value;
    const hasFailurePolicy = /^(?:Cluster)?Policy$|(?:Validating|Mutating)Policy$/.test(kind);
    if (!this.#options.forceFailurePolicyIgnore || !hasFailurePolicy || !isObject(spec)) return value;
    const webhook = spec.webhookConfiguration;
    const nested = isObject(webhook) && webhook.failurePolicy;
    const override: JsonObject = { failurePolicy: 'Ignore' };
    return {
      ...value,
      spec: { ...spec, ...(nested ? { webhookConfiguration: { ...webhook, ...override } } : override) },
    };
  }

  #invalidate(): void {
    if (!this.#isStale) setImmediate(() => this.#compile());
    this.#isStale = true;
  }

  #compile(): void {
    this.#isStale = false;
    const previous = this.set.value;
    const documents = Array.from(this.stored.values(), ({ document }) => document);
    // A policy whose match cannot be read any more guards nothing, so this replica enforces it as it last was.
    const guarding = previous.policies.filter(({ document }) => !previous.unenforced.has(document));
    const earlier = new Map(guarding.map(({ document }) => [document.value.metadata?.uid, document]));
    let set = compile(documents.sort(byName), { ...this.compileOptions, previous });
    this.#noteFaults(set);
    const { unenforced } = set;
    const standIn = (document: Document): Document =>
      (unenforced.has(document) && earlier.get(document.value.metadata?.uid)) || document;
    if (unenforced.size > 0) set = compile(documents.map(standIn), { ...this.compileOptions, previous });
    this.#cluster.log.info({ policies: set.policies.length, exceptions: set.exceptions.length }, 'loaded the policies');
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

/** Cluster-wide policies come first, so that a namespace's own mutate last. */
function byName({ value: left }: Document, { value: right }: Document): number {
  const order = ({ metadata, kind }: Resource): string => `${metadata?.namespace ?? ''} ${metadata?.name} ${kind}`;
  return order(left) < order(right) ? -1 : 1;
}
