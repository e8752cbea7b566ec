// The leader keeps the webhook configurations to what the policies need. plan.ts divides the policies among webhooks,
// configurations.ts gives the objects, and this file writes them. Every replica reads a webhook's path with routes.ts.
import { hasStatus } from '../../cluster/api-error.ts';
import type { Cluster } from '../../cluster/cluster.ts';
import { WorkQueue } from '../../cluster/work-queue.ts';
import type { PolicySet } from '../../engine/policy-set.ts';
import type { OwnerReference, Resource } from '../../kube/resource.ts';
import type { Policy } from '../../runtime/rule.ts';
import { messageOf } from '../../values/errors.ts';
import { listChanges } from '../../values/list-changes.ts';
import { deepEqual, objectsAt, valueAt, type Json } from '../../values/json.ts';
import type { Objections } from '../framework/host.ts';
import { Observable, watchOne } from '../framework/observable.ts';
import type { ClusterSettings } from '../settings/settings.ts';
import { addressOf, configurationOf, policyEndpoints } from './configurations.ts';
import type { WebhookEndpoint, Purpose, Registration } from './configurations.ts';
import { marksIn, type Moves } from './moves.ts';
import { hasSharedPath, type Stage } from './placement.ts';
import { StagePlan } from './plan.ts';
import { isSharing } from './routes.ts';
import type { PlannedWebhook } from './webhook.ts';

/** API servers learn of a configuration by a watch, and tell nobody when they have. */
const SETTLE_MILLISECONDS = 100;
const ANNOUNCEMENT_POLL_MILLISECONDS = 2000;
const STAGES: readonly Stage[] = ['mutate', 'validate'];

export interface RegistrarInputs {
  readonly set: Observable<PolicySet>;
  readonly settings: Observable<ClusterSettings>;
  readonly caBundle: Observable<string>;
  readonly moves: Moves;
  readonly replicas: { untilCaughtUp(): Promise<void>; areAllAnnounced(): Promise<boolean> };
  /** Whether every webhook is to be registered with `failurePolicy: Ignore`. */
  readonly failsOpen: Observable<boolean>;
}

export class Registrar {
  /** The policies that were last found to be registered, and why others are not yet, if a write failed. */
  readonly registered = new Observable<{ added: readonly Policy[]; fault?: string }>({ added: [] });
  /** The authorities that the API server trusts, or undefined until every configuration exists. */
  readonly trusted = new Observable<string[] | undefined>(undefined);
  readonly #cluster: Cluster;
  readonly #registration: Registration;
  readonly #inputs: RegistrarInputs;
  readonly #observed = new Map<Purpose, Observable<Resource | undefined>>();
  readonly #delegated = new WeakSet<Policy>();
  /** This starts afresh when the settings change, since their conditions may have been what was refused. */
  #unfiltered = new WeakSet<Policy>();
  /** These are no longer delegated, and their webhooks are not written yet. */
  readonly #returning = new Set<Policy>();
  #registered = { list: [] as readonly Policy[], members: new Set<Policy>() };
  readonly #plans = { mutate: new StagePlan('mutate'), validate: new StagePlan('validate') };
  #queue: WorkQueue | undefined;
  #mayShare = false;

  constructor(cluster: Cluster, registration: Registration, inputs: RegistrarInputs) {
    this.#cluster = cluster;
    this.#registration = registration;
    this.#inputs = inputs;
  }

  async start(): Promise<void> {
    const { name, namespace, webhookUrl } = this.#registration;
    if (!webhookUrl && !process.env.KUBERNETES_SERVICE_HOST) {
      const advice =
        'this is no Pod, and with no --webhook-url the API server will call a Service that may not lead here';
      this.#cluster.log.warn({ service: `${namespace}/${name}-svc` }, advice);
    }
    const purposes: readonly Purpose[] = this.#registration.shadow ? STAGES : ['policies', ...STAGES];
    for (const purpose of purposes) {
      this.#observed.set(purpose, await watchOne(this.#cluster, addressOf(name, purpose)));
    }
    const { set, settings, caBundle, moves, failsOpen } = this.#inputs;
    settings.onChange(() => (this.#unfiltered = new WeakSet()));
    for (const input of [set, settings, caBundle, moves.expired, failsOpen, this.#cluster.discovery])
      input.onChange(() => this.#enqueue());
    for (const observed of this.#observed.values()) observed.onChange(() => this.#observe());
    this.#observe();
  }

  lead(signal: AbortSignal): void {
    this.#registered = { list: [], members: new Set() };
    this.registered.set({ added: [] });
    const webhooks = [...this.#observed.values()].flatMap(({ value }) => objectsAt(value, 'webhooks'));
    const pathOf = (webhook: Json): string =>
      String(valueAt(webhook, ['clientConfig', 'url']) ?? valueAt(webhook, ['clientConfig', 'service', 'path']));
    this.#inputs.moves.adopt(webhooks.map(pathOf));
    this.#mayShare ||= webhooks.length === 0 || webhooks.map(pathOf).some(isSharing);
    const options = { name: 'webhooks', work: () => this.#reconcile(signal), maxRetryMs: 2000 };
    this.#queue = new WorkQueue({ log: this.#cluster.log, signal }, options);
    this.#enqueue();
  }

  delegate(policy: Policy, delegated: boolean): void {
    if (delegated === this.#delegated.has(policy)) return;
    if (delegated) this.#delegated.add(policy);
    else if (this.#delegated.delete(policy)) this.#returning.add(policy);
    this.#enqueue();
  }

  /** Whether the configurations have been brought up to this version of the policy. */
  isRegistered(policy: Policy): boolean {
    return this.#registered.members.has(policy);
  }

  isInWebhooks(policy: Policy): boolean {
    return !this.#delegated.has(policy) && !this.#returning.has(policy) && this.isRegistered(policy);
  }

  /** A classic policy's match conditions go into its webhook as written, so the API server says if they are valid. */
  async check(policy: Policy): Promise<Objections> {
    if (!hasSharedPath(policy) || !policy.webhook.matchConditions?.length) return {};
    const [{ path, fields }] = policyEndpoints(this.#registration);
    const trial = this.#desired('policies', [
      { path, fields: { ...fields, matchConditions: [...policy.webhook.matchConditions] } },
    ]);
    const { name, ...collection } = addressOf(this.#registration.name, 'policies');
    try {
      await this.#cluster.api.create(collection, { ...trial, metadata: { generateName: name } }, { dryRun: 'All' });
      return {};
    } catch (error) {
      if (!hasStatus(error, 422)) throw error;
      return {
        errors: [error.message.replace(/^.*? is invalid: /, '').replaceAll('webhooks[0]', 'spec.webhookConfiguration')],
      };
    }
  }

  #enqueue(): void {
    this.#queue?.add('configurations');
  }

  #observe(): void {
    const configurations = Array.from(this.#observed.values(), ({ value }) => value);
    const bundles = configurations.flatMap((configuration) => {
      const bundle = valueAt(configuration, ['webhooks', 0, 'clientConfig', 'caBundle']);
      return typeof bundle === 'string' ? [Buffer.from(bundle, 'base64').toString()] : [];
    });
    this.trusted.set(configurations.includes(undefined) ? undefined : bundles);
    this.#enqueue();
  }

  async #reconcile(signal: AbortSignal): Promise<void> {
    if (!this.#inputs.caBundle.value) return;
    // A replica fails the requests of a path that it does not know, so the paths stay plain until each has spoken.
    this.#mayShare ||= await this.#inputs.replicas.areAllAnnounced();
    if (!this.#mayShare) this.#queue?.add('configurations', ANNOUNCEMENT_POLL_MILLISECONDS);
    const { policies } = this.#inputs.set.value;
    const returning = [...this.#returning].filter((policy) => !this.#delegated.has(policy));
    const enforced = policies.filter((policy) => !policy.asksForNative || !this.#delegated.has(policy));
    const suffix = this.#mayShare ? this.#inputs.moves.suffix : '';
    // Without marks in the paths, a replica can find a moving policy only if it has loaded the move itself.
    if (marksIn(suffix) === 'too many') await this.#inputs.replicas.untilCaughtUp();
    if (signal.aborted) return;
    try {
      const writes = STAGES.map((stage) => this.#register(stage, enforced, suffix));
      if (this.#observed.has('policies')) writes.push(this.#write('policies', policyEndpoints(this.#registration)));
      await Promise.allSettled(writes).then(() => Promise.all(writes));
    } catch (error) {
      if (!hasStatus(error, 409)) this.registered.set({ added: [], fault: messageOf(error) });
      throw error;
    }
    for (const policy of returning) this.#returning.delete(policy);
    setTimeout(() => signal.aborted || this.#announce(policies), SETTLE_MILLISECONDS);
  }

  #announce(policies: readonly Policy[]): void {
    const { list, members } = this.#registered;
    const { added, removed } = listChanges(list, policies);
    for (const policy of removed) members.delete(policy);
    for (const policy of added) members.add(policy);
    this.#registered = { list: policies, members };
    this.registered.set({ added });
  }

  async #register(stage: Stage, policies: readonly Policy[], movesSuffix: string): Promise<void> {
    const unfiltered = this.#unfiltered;
    const planned = this.#plans[stage].update(policies, {
      name: this.#registration.name,
      timeoutSeconds: this.#registration.webhookTimeout,
      settings: this.#inputs.settings.value,
      discovery: this.#cluster.discovery.current,
      bundleBytes: Math.ceil((this.#inputs.caBundle.value.length * 4) / 3),
      unfiltered,
      movesSuffix,
      mayShare: this.#mayShare,
    });
    try {
      await this.#write(stage, planned);
    } catch (error) {
      this.#plans[stage].forget();
      if (!hasStatus(error, 422) || !unfilter(planned, error.message, unfiltered)) throw error;
      await this.#register(stage, policies, movesSuffix);
    }
  }

  #desired(purpose: Purpose, endpoints: readonly WebhookEndpoint[]): Resource {
    const { settings, caBundle } = this.#inputs;
    const registration = { ...this.#registration, failsOpen: this.#inputs.failsOpen.value };
    return configurationOf(purpose, endpoints, registration, settings.value, caBundle.value);
  }

  async #write(purpose: Purpose, endpoints: readonly WebhookEndpoint[]): Promise<void> {
    const desired = this.#desired(purpose, endpoints);
    const observed = this.#observed.get(purpose) as Observable<Resource | undefined>;
    const stored = observed.value;
    const isOwned = !this.#registration.webhookOwner || stored?.metadata?.ownerReferences;
    if (stored && isOwned && deepEqual(essenceOf(stored), essenceOf(desired))) return;
    const { api } = this.#cluster;
    const { name, ...collection } = addressOf(this.#registration.name, purpose);
    const metadata = { ...desired.metadata, ownerReferences: await this.#owners() };
    const current = await api.get({ ...collection, name });
    const resourceVersion = current?.metadata?.resourceVersion ?? '';
    const body = { ...desired, metadata: { ...metadata, resourceVersion } };
    const written = await (current ? api.replace({ ...collection, name }, body) : api.create(collection, body));
    // The watch may lag behind this write, and would then say that there is nothing to undo.
    if (written.metadata?.resourceVersion !== stored?.metadata?.resourceVersion) observed.set(written);
  }

  async #owners(): Promise<OwnerReference[]> {
    const name = this.#registration.webhookOwner;
    if (!name) return [];
    const owner = await this.#cluster.api.get({ ...addressOf(name, 'validate'), name });
    const { apiVersion = '', kind = '', metadata } = owner ?? {};
    if (!metadata?.uid) throw new Error(`the ValidatingWebhookConfiguration ${name} of --webhook-owner does not exist`);
    return [{ apiVersion, kind, name, uid: metadata.uid }];
  }
}

/** One policy's conditions or selectors, which may use Kyverno's CEL libraries, must not hold up the others. */
function unfilter(planned: readonly PlannedWebhook[], refusal: string, unfiltered: WeakSet<Policy>): boolean {
  const culprits = Array.from(refusal.matchAll(/webhooks\[(\d+)\]/g), ([, at]) => planned[Number(at)]?.policies ?? [])
    .flat()
    .filter((policy) => !unfiltered.has(policy));
  for (const policy of culprits) unfiltered.add(policy);
  return culprits.length > 0;
}

function essenceOf({ metadata, webhooks }: Resource): Json {
  return [metadata?.labels ?? {}, metadata?.annotations ?? {}, webhooks ?? []];
}
