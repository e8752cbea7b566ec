import type { AdmissionRequest } from '../kube/admission.ts';
import { isNamespace, type GroupVersionKind } from '../kube/resource.ts';
import type { Diagnostic, Document } from '../policy/document.ts';
import type { Phase } from '../runtime/request.ts';
import type { Exception, Policy, Rule, Target } from '../runtime/rule.ts';
import type { Settings } from '../runtime/site.ts';
import { matchWildcard } from '../values/text/wildcard.ts';

export interface PlannedRule {
  readonly rule: Rule;
  readonly exceptions: readonly Exception[];
}

/** One policy's rules of one phase. */
export interface Step {
  readonly phase: Phase;
  readonly policy: Policy;
  readonly rules: readonly PlannedRule[];
}

/** The rules that are worth trying on one sort of request. */
export type Plan = ReadonlyMap<Phase, readonly Step[]>;

// Requests name kinds and namespaces freely, so the cache of plans needs a bound.
const MAX_PLANS = 20_000;

/** Plans by one name after another, which is quicker than to join the names into a key. */
class Slot {
  plan: Plan | undefined;
  #next: Map<string, Slot> | undefined;

  within(name: string): Slot {
    let slot = this.#next?.get(name);
    if (!slot) (this.#next ??= new Map()).set(name, (slot = new Slot()));
    return slot;
  }
}

/** Compiled policies and exceptions. It never changes, so requests in flight keep theirs while another is loaded. */
export class PolicySet {
  /** In the order given. */
  readonly policies: readonly Policy[];
  readonly exceptions: readonly Exception[];
  readonly diagnostics: readonly Diagnostic[];
  /** The policies that are so broken that it is not known what some rule of theirs matches, each with its fault. */
  readonly unenforced: ReadonlyMap<Document, string>;
  readonly settings: Settings;
  #slots = new Slot();
  #planCount = 0;
  readonly #planned = new Map<Rule, PlannedRule>();
  readonly #variesByNamespace: boolean;

  constructor(parts: Pick<PolicySet, 'policies' | 'exceptions' | 'diagnostics' | 'settings'> & Partial<PolicySet>) {
    this.policies = parts.policies;
    this.exceptions = parts.exceptions;
    this.diagnostics = parts.diagnostics;
    this.unenforced = parts.unenforced ?? new Map();
    this.settings = parts.settings;
    this.#variesByNamespace = this.policies.some(
      (policy) => policy.namespace || policy.rules.some((rule) => rule.targets.some((target) => target.namespaces)),
    );
  }

  planForResource(admission: AdmissionRequest, kind: GroupVersionKind): Plan {
    const namespace = this.#variesByNamespace ? namespaceOf(admission, kind) : '';
    const { operation, subResource = '' } = admission;
    const slot = this.#slots
      .within(operation)
      .within(kind.group)
      .within(kind.version)
      .within(kind.kind)
      .within(admission.resource.resource)
      .within(subResource)
      .within(namespace);
    return (slot.plan ??= this.#plan((policy, rule) => {
      if (policy.payloadMode) return false;
      if (policy.namespace && (policy.namespace !== namespace || isNamespace(kind))) return false;
      // A trace says why a rule did not match, so none may be passed over.
      return this.settings.trace || rule.targets.some((target) => covers(target, admission, kind, namespace));
    }));
  }

  planForPayload(mode: NonNullable<Policy['payloadMode']>): Plan {
    return (this.#slots.within(mode).plan ??= this.#plan((policy) => policy.payloadMode === mode));
  }

  #plan(isCandidate: (policy: Policy, rule: Rule) => boolean): Plan {
    const plan = new Map<Phase, Step[]>();
    for (const policy of this.policies) {
      const candidates = policy.rules.filter((rule) => isCandidate(policy, rule));
      for (const phase of new Set(candidates.map((rule) => rule.phase))) {
        const rules = candidates.filter((rule) => rule.phase === phase).map((rule) => this.#plannedRule(policy, rule));
        if (!plan.has(phase)) plan.set(phase, []);
        plan.get(phase)?.push({ phase, policy, rules });
      }
    }
    if (++this.#planCount % MAX_PLANS === 0) this.#slots = new Slot();
    return plan;
  }

  #plannedRule(policy: Policy, rule: Rule): PlannedRule {
    const planned = this.#planned.get(rule) ?? {
      rule,
      exceptions: this.exceptions.filter((exception) => exception.names(policy, rule)),
    };
    this.#planned.set(rule, planned);
    return planned;
  }
}

function namespaceOf(admission: AdmissionRequest, kind: GroupVersionKind): string {
  const metadata = (admission.object ?? admission.oldObject)?.metadata;
  return (isNamespace(kind) ? metadata?.name : admission.namespace || metadata?.namespace) ?? '';
}

function covers(target: Target, admission: AdmissionRequest, kind: GroupVersionKind, namespace: string): boolean {
  return (
    target.operations.includes(admission.operation) &&
    matchWildcard(target.kind, kind.kind) &&
    matchWildcard(target.resource, admission.resource.resource) &&
    matchWildcard(target.subresource, admission.subResource ?? '') &&
    matchWildcard(target.group, kind.group) &&
    matchWildcard(target.version, kind.version) &&
    (target.namespaces?.some((pattern) => matchWildcard(pattern, namespace)) ?? true)
  );
}
