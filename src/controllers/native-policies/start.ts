// A policy can ask to be enforced by the API server itself, as a generated ValidatingAdmissionPolicy or
// MutatingAdmissionPolicy. The leader writes those objects (plan.ts, objects.ts), waits until the API server runs them
// (activations.ts), and only then takes the policy out of the webhooks.
import { hasStatus } from '../../cluster/api-error.ts';
import type { WorkQueue } from '../../cluster/work-queue.ts';
import { nativeKindOf } from '../../convert/native/translate.ts';
import type { PolicySet } from '../../engine/policy-set.ts';
import type { Resource } from '../../kube/resource.ts';
import type { Exception, Policy } from '../../runtime/rule.ts';
import { messageOf } from '../../values/errors.ts';
import { listChanges } from '../../values/list-changes.ts';
import { referenceTo } from '../events/event.ts';
import type { Host } from '../framework/host.ts';
import { measuredQueue } from '../framework/queues.ts';
import { policyKey } from '../framework/rules.ts';
import { nativeStatus } from '../status/describe.ts';
import { Activations } from './activations.ts';
import { NameTakenError, NativeObjects } from './objects.ts';
import { type NativePlan, planNative, type NativePlanInputs } from './plan.ts';

/** API servers follow webhook configurations by a watch, and tell nobody when they have. */
const FOLLOW_MS = 2000;
const WEBHOOK_POLL_MS = 250;
const NAME_POLL_MS = 30_000;
const MAX_DELAY_MS = 3_600_000;

interface State {
  readonly sources: NativePlanInputs;
  /** It is undefined until the translation has ended. */
  plan: NativePlan | undefined;
}

export function startNativePolicies(host: Host): void {
  let controller: NativePolicyController | undefined;
  host.whileLeader((signal) => (controller = new NativePolicyController(host, signal)));
  host.onPolicies((set) => controller?.follow(set));
  host.onSettings(() => controller?.follow(host.policies()));
  host.cluster.discovery.onChange(() => controller?.follow(host.policies()), host.signal);
}

/** Keeps each policy enforced by the webhook, by its native form, or for a moment by both, but never by neither. */
class NativePolicyController {
  readonly #host: Host;
  readonly #queue: WorkQueue;
  readonly #objects: NativeObjects;
  readonly #states = new Map<string, State>();
  readonly #activations: Activations;
  /** When the webhook was first seen to have each policy back, until its objects are removed. */
  readonly #returnedAt = new Map<string, number>();
  readonly #policies = new Map<string, Policy>();
  #followed: readonly Policy[] = [];

  constructor(host: Host, signal: AbortSignal) {
    this.#host = host;
    this.#queue = measuredQueue(host, signal, { name: 'native-policies', work: (key) => this.#reconcile(key) });
    this.#objects = new NativeObjects(host, signal, (owner) => this.#queue.add(owner));
    this.#activations = new Activations(host, signal, (key) => this.#queue.add(key));
    signal.addEventListener('abort', () => this.#policies.forEach((policy) => host.delegate(policy, false)));
    this.follow(host.policies());
  }

  follow({ policies }: PolicySet): void {
    const { added, removed } = listChanges(this.#followed, policies);
    this.#followed = policies;
    for (const policy of removed) this.#policies.delete(policyKey(policy));
    for (const policy of added) {
      const key = policyKey(policy);
      this.#policies.set(key, policy);
      // Only a cluster-wide policy can still own objects that it no longer asks for.
      if (policy.asksForNative || !policy.namespace) this.#queue.add(key);
    }
    for (const [key, { sources }] of this.#states) {
      const policy = this.#policies.get(key);
      if (!policy || !isSame(sources, this.#sourcesOf(policy))) this.#queue.add(key);
    }
  }

  async #reconcile(key: string): Promise<void> {
    const policy = this.#policies.get(key);
    // The garbage collector removes what a deleted policy owned. One that has become invalid keeps it.
    if (!policy || policy.document.value.metadata?.deletionTimestamp) {
      this.#states.delete(key);
      this.#activations.forget(key);
      this.#returnedAt.delete(key);
      return;
    }
    if (!policy.asksForNative || this.#host.flags.nativePolicies === false) {
      const hadAny = this.#states.delete(key) || this.#objects.ownedBy(key).length > 0;
      return hadAny ? this.#withdraw(key, policy, 'not enabled') : undefined;
    }
    const state = this.#stateOf(key, policy);
    const { plan } = state;
    if (!plan) return this.#host.delegate(policy, false);
    if (plan.refusal) return this.#withdraw(key, policy, plan.refusal);
    try {
      await this.#install(key, policy, plan);
    } catch (error) {
      const isFinal = error instanceof NameTakenError || hasStatus(error, 400, 422);
      // An outage of the API server says nothing against what it has stored.
      if (isFinal || hasStatus(error, 403, 404)) await this.#withdraw(key, policy, messageOf(error));
      if (!isFinal) throw error;
      if (error instanceof NameTakenError) this.#queue.add(key, NAME_POLL_MS);
      else if (state.plan === plan) state.plan = { objects: [], refusal: error.message };
    }
  }

  #sourcesOf(policy: Policy): NativePlanInputs {
    const host = this.#host;
    const set = host.policies();
    const named = new Set(policy.rules.flatMap((rule) => set.exceptionsOf(policy, rule)));
    const exceptions = named.size > 0 ? set.exceptions.filter((each) => named.has(each) && lifeOf(each) > 0) : [];
    const discovery = host.cluster.discovery.current;
    return { policy, exceptions, discovery, settings: host.settings(), manager: host.name };
  }

  #stateOf(key: string, policy: Policy): State {
    const sources = this.#sourcesOf(policy);
    const soonest = Math.min(...sources.exceptions.map(lifeOf));
    if (soonest < Infinity) this.#queue.add(key, Math.min(soonest + 1, MAX_DELAY_MS));
    const known = this.#states.get(key);
    if (known && isSame(known.sources, sources)) return known;
    // Kinds come and go often and seldom change a plan, so the old one holds meanwhile.
    const isClose = known && isSame({ ...known.sources, discovery: sources.discovery }, sources);
    const state = { sources, plan: isClose ? known.plan : undefined };
    this.#states.set(key, state);
    void planNative(sources, this.#host.translateToNative)
      .catch((error: unknown) => ({ objects: [], refusal: messageOf(error) }))
      .then((plan) => {
        state.plan = plan;
        this.#queue.add(key);
      });
    return state;
  }

  async #install(key: string, policy: Policy, { objects }: NativePlan): Promise<void> {
    const differs = (): void => {
      this.#activations.markUnconfirmed(key);
      this.#host.delegate(policy, false);
    };
    this.#returnedAt.delete(key);
    const kept: string[] = [];
    for (const object of objects) kept.push(await this.#objects.ensure(object, differs));
    const activation = this.#activations.check(key, nativeKindOf(policy));
    if (activation && !activation.isActive) {
      if (activation.fault)
        this.#setStatus(policy, false, `the native policy is not known to be active: ${activation.fault}`);
      return;
    }
    const left = this.#objects.ownedBy(key).filter(({ uid }) => !kept.includes(uid));
    for (const each of left) await this.#objects.remove(each);
    this.#host.delegate(policy, true);
    this.#setStatus(policy, true, '');
    this.#activations.forget(key);
    if (activation) this.#announce(policy, objects);
  }

  #announce(policy: Policy, objects: readonly Resource[]): void {
    for (const related of objects.map(referenceTo)) {
      const message = `generated the ${related.kind} ${related.name}`;
      const regarding = referenceTo(policy.document.value);
      this.#host.emit({
        source: 'generate',
        reason: 'PolicyApplied',
        action: 'Resource Generated',
        regarding,
        related,
        message,
      });
    }
  }

  async #withdraw(key: string, policy: Policy, reason: string): Promise<void> {
    this.#host.delegate(policy, false);
    this.#setStatus(policy, false, `no native policy is generated: ${reason}`);
    const owned = this.#objects.ownedBy(key);
    if (owned.length > 0 && !this.#hasReturned(key, policy)) return void this.#queue.add(key, WEBHOOK_POLL_MS);
    for (const each of owned) await this.#objects.remove(each);
    this.#returnedAt.delete(key);
  }

  /** Whether every API server has had time to see the policy in the webhook configuration. */
  #hasReturned(key: string, policy: Policy): boolean {
    if (!this.#host.isInWebhooks(policy)) return false;
    const at = this.#returnedAt.get(key) ?? performance.now();
    this.#returnedAt.set(key, at);
    return performance.now() - at >= FOLLOW_MS;
  }

  #setStatus(policy: Policy, generated: boolean, message: string): void {
    this.#host.addStatus(policy, nativeStatus(policy.kind, generated, message));
  }
}

/** Milliseconds until an exception expires. */
function lifeOf({ expiresAt = Infinity }: Exception): number {
  return expiresAt - Date.now();
}

function isSame(left: NativePlanInputs, right: NativePlanInputs): boolean {
  const partsOf = ({ policy, discovery, settings, exceptions }: NativePlanInputs): unknown[] => [
    policy,
    discovery,
    settings,
    exceptions.length,
    ...exceptions,
  ];
  const theirs = partsOf(right);
  return partsOf(left).every((part, index) => part === theirs[index]);
}
