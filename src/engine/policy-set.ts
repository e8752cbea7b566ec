// A PolicySet answers "which rules are worth trying on this request?". Its rules and exceptions are indexed by
// namespace, and the answer, a plan, is cached for each type of request. A set that is built from an earlier one
// inherits the plans of every namespace that the change did not touch.
import type { AdmissionRequest } from '../kube/admission.ts';
import { isNamespace, type GroupVersionKind } from '../kube/resource.ts';
import type { Diagnostic, Document } from '../policy/document.ts';
import type { Phase } from '../runtime/request.ts';
import type { Exception, Policy, Rule, Target } from '../runtime/rule.ts';
import type { CompileSettings } from '../runtime/source-location.ts';
import { groupBy } from '../values/group-by.ts';
import { listChanges, sameItems } from '../values/list-changes.ts';
import { once } from '../values/once.ts';
import { matchWildcard } from '../values/text/wildcard.ts';
import { NamespaceIndex, type Bucket } from './namespace-index.ts';

export interface PlannedRule {
  readonly rule: Rule;
  readonly exceptions: readonly Exception[];
}

/** One policy's rules of one phase. */
export interface PlanStep {
  readonly phase: Phase;
  readonly policy: Policy;
  readonly rules: readonly PlannedRule[];
}

/** The rules that are worth trying on one sort of request. */
export type Plan = ReadonlyMap<Phase, readonly PlanStep[]>;

type Parts = Pick<PolicySet, 'policies' | 'exceptions' | 'diagnostics' | 'unenforced' | 'settings'>;

interface RuleEntry {
  readonly policy: Policy;
  readonly rule: Rule;
  /** This is the rule's place among the rules of its policy. */
  readonly place: number;
}

type Entry = RuleEntry | Exception;

/** Requests name kinds and namespaces freely, so the cache of plans needs a bound. */
const MAX_PLANS = 50_000;
const MAX_SEARCHES = 200;
/** The key under which exceptions wait for requests whose object has no namespace. No namespace has this name. */
const NO_OBJECT = '(no object)';

/** A node of the plan cache. To follow one key after another is quicker than to join them into one. */
class Slot {
  plan: Plan | undefined;
  /** This is set where a rule of the plan applies exceptions to other objects, so that those of any namespace count. */
  exceptions: readonly Exception[] | undefined;
  #byName: Map<string, Slot> | undefined;
  #byBucket: WeakMap<Bucket<Entry>, Slot> | undefined;

  within(name: string): Slot {
    let slot = this.#byName?.get(name);
    if (!slot) (this.#byName ??= new Map()).set(name, (slot = new Slot()));
    return slot;
  }

  /** The plans under a bucket are collected with it, once no set holds that bucket any more. */
  given(bucket: Bucket<Entry>): Slot {
    let slot = this.#byBucket?.get(bucket);
    if (!slot) (this.#byBucket ??= new WeakMap()).set(bucket, (slot = new Slot()));
    return slot;
  }
}

/** What a set shares with those that it was built from. */
class PlanCache {
  root = new Slot();
  count = 0;
  /** The step that was last planned for each first rule. Most steps are the same in every namespace. */
  readonly steps = new WeakMap<Rule, PlanStep>();
}

/** Compiled policies and exceptions. It never changes, so requests in flight keep theirs while another is loaded. */
export class PolicySet {
  /** These keep the order in which they were given. */
  readonly policies: readonly Policy[];
  readonly exceptions: readonly Exception[];
  /** The policies with a rule that asks for background work, so that a controller need not look through the rest. */
  readonly policiesWithWork: readonly Policy[];
  readonly diagnostics: readonly Diagnostic[];
  /** The policies that are so broken that it is not known what some rule of theirs matches, each with its fault. */
  readonly unenforced: ReadonlyMap<Document, string>;
  readonly settings: CompileSettings;
  readonly #index: NamespaceIndex<Entry>;
  readonly #cache: PlanCache;
  readonly #placeOfPolicy: (policy: Policy) => number;
  readonly #placeOfException: (exception: Exception) => number;

  /** `previous` must have the same settings. */
  constructor(parts: Parts, previous?: PolicySet) {
    this.policies = parts.policies;
    this.diagnostics = parts.diagnostics;
    this.unenforced = parts.unenforced;
    this.settings = parts.settings;
    // The same list keeps what has been worked out about it.
    this.exceptions =
      previous && sameItems(previous.exceptions, parts.exceptions) ? previous.exceptions : parts.exceptions;
    const policies = listChanges(previous?.policies ?? [], this.policies);
    const exceptions = listChanges(previous?.exceptions ?? [], this.exceptions);
    const keepsWork = previous && policies.keepsOrder && ![...policies.removed, ...policies.added].some(hasWork);
    this.policiesWithWork = keepsWork ? previous.policiesWithWork : this.policies.filter(hasWork);
    this.#placeOfPolicy = placesIn(this.policies);
    this.#placeOfException = placesIn(this.exceptions);
    // A trace says why a rule or an exception did not match, so none may be passed over.
    const index = previous ? previous.#index : new NamespaceIndex(this.settings.trace ? ownNamespaceOf : namespacesOf);
    this.#index = index.with(
      [...policies.removed.flatMap(entriesOf), ...exceptions.removed],
      [...policies.added.flatMap(entriesOf), ...exceptions.added],
    );
    this.#cache = previous && policies.keepsOrder && exceptions.keepsOrder ? previous.#cache : new PlanCache();
  }

  planForResource(admission: AdmissionRequest, kind: GroupVersionKind): Plan {
    const { operation, subResource = '', object } = admission;
    const namespace = namespaceOf(admission, kind);
    let buckets = this.#index.find(namespace);
    if (!admission.namespace || object?.metadata?.namespace !== namespace) {
      buckets = [...buckets, ...this.#index.find(NO_OBJECT)];
    }
    let slot = this.#cache.root
      .given(this.#index.general)
      .within(operation)
      .within(kind.group)
      .within(kind.version)
      .within(kind.kind)
      .within(admission.resource.resource)
      .within(subResource);
    for (const bucket of buckets) slot = slot.given(bucket);
    return (
      this.#cached(slot) ??
      this.#plan(slot, buckets, ({ policy, rule }) => {
        if (policy.payloadMode) return false;
        if (policy.namespace && (policy.namespace !== namespace || isNamespace(kind))) return false;
        return this.settings.trace || rule.targets.some((target) => covers(target, admission, kind));
      })
    );
  }

  planForPayload(mode: NonNullable<Policy['payloadMode']>): Plan {
    const buckets = this.#index.find(NO_OBJECT);
    const slot = buckets.reduce(
      (outer, bucket) => outer.given(bucket),
      this.#cache.root.given(this.#index.general).within(mode),
    );
    return this.#cached(slot) ?? this.#plan(slot, buckets, ({ policy }) => policy.payloadMode === mode);
  }

  /** The exceptions that name a rule, in order. For a namespaced policy, only those that can match in its namespace. */
  exceptionsOf(policy: Policy, rule: Rule): readonly Exception[] {
    if (!policy.namespace || rule.appliesExceptions) return naming(this.exceptions, policy, rule);
    return this.#exceptionsIn([this.#index.general, ...this.#index.find(policy.namespace)], policy, rule);
  }

  #cached({ plan, exceptions }: Slot): Plan | undefined {
    return exceptions && exceptions !== this.exceptions ? undefined : plan;
  }

  #plan(slot: Slot, local: readonly Bucket<Entry>[], isCandidate: (entry: RuleEntry) => boolean): Plan {
    const buckets = [this.#index.general, ...local];
    const candidates = new Set(buckets.flatMap((bucket) => contentsOf(bucket).rules.filter(isCandidate)));
    const inOrder = sortedBy(
      sortedBy(candidates, ({ place }) => place),
      ({ policy }) => this.#placeOfPolicy(policy),
    );
    const plan = new Map<Phase, PlanStep[]>();
    for (const [phase, entries] of groupBy(inOrder, ({ rule }) => rule.phase)) {
      const byPolicy = groupBy(entries, ({ policy }) => policy);
      plan.set(
        phase,
        Array.from(byPolicy, ([policy, own]) => this.#step(phase, policy, own, buckets)),
      );
    }
    if (++this.#cache.count % MAX_PLANS === 0) this.#cache.root = new Slot();
    slot.exceptions = inOrder.some(({ rule }) => rule.appliesExceptions) ? this.exceptions : undefined;
    return (slot.plan = plan);
  }

  #step(phase: Phase, policy: Policy, entries: readonly RuleEntry[], buckets: readonly Bucket<Entry>[]): PlanStep {
    const rules = entries.map(({ rule }) => ({
      rule,
      exceptions: rule.appliesExceptions
        ? naming(this.exceptions, policy, rule)
        : this.#exceptionsIn(buckets, policy, rule),
    }));
    const first = (rules[0] as PlannedRule).rule;
    const known = this.#cache.steps.get(first);
    const isSame = ({ rule, exceptions }: PlannedRule, at: number): boolean =>
      rule === rules[at]?.rule && sameItems(exceptions, rules[at].exceptions);
    if (known?.policy === policy && known.rules.length === rules.length && known.rules.every(isSame)) return known;
    const step = { phase, policy, rules };
    this.#cache.steps.set(first, step);
    return step;
  }

  #exceptionsIn(buckets: readonly Bucket<Entry>[], policy: Policy, rule: Rule): readonly Exception[] {
    const found = [...new Set(buckets.flatMap((bucket) => naming(bucket, policy, rule)))];
    return found.length < 2 ? found : sortedBy(found, this.#placeOfException);
  }
}

function hasWork({ rules }: Policy): boolean {
  return rules.some(({ work }) => work);
}

/** After most edits only a plan or two is made, and a few searches cost less than an index of the whole list. */
function placesIn<T>(items: readonly T[]): (item: T) => number {
  const index = once(() => new Map(items.map((item, at) => [item, at])));
  let searches = 0;
  return (item) => (++searches <= MAX_SEARCHES ? items.indexOf(item) : index().get(item)!);
}

function sortedBy<T>(items: Iterable<T>, rankOf: (item: T) => number): T[] {
  return Array.from(items, (item) => ({ item, rank: rankOf(item) }))
    .sort((left, right) => left.rank - right.rank)
    .map(({ item }) => item);
}

const ruleEntries = new WeakMap<Policy, RuleEntry[]>();

function entriesOf(policy: Policy): RuleEntry[] {
  const entries = ruleEntries.get(policy) ?? policy.rules.map((rule, place) => ({ policy, rule, place }));
  ruleEntries.set(policy, entries);
  return entries;
}

function isRule(entry: Entry): entry is RuleEntry {
  return 'rule' in entry;
}

function ownNamespaceOf(entry: Entry): readonly string[] | undefined {
  return isRule(entry) && entry.policy.namespace && !entry.policy.payloadMode ? [entry.policy.namespace] : undefined;
}

function namespacesOf(entry: Entry): readonly string[] | undefined {
  if (!isRule(entry))
    return entry.namespaces && entry.needsObject ? [...entry.namespaces, NO_OBJECT] : entry.namespaces;
  const { targets } = entry.rule;
  const isBounded = targets.length > 0 && targets.every(({ namespaces }) => namespaces);
  return (
    ownNamespaceOf(entry) ??
    (isBounded ? [...new Set(targets.map(({ namespaces = [] }) => namespaces))].flat() : undefined)
  );
}

interface Contents {
  readonly rules: readonly RuleEntry[];
  /** The key is the name of a policy that the exceptions apply to. */
  readonly exceptions: ReadonlyMap<string, readonly Exception[]>;
}

/** Most namespaces have a few entries, whose index would take more memory than it saves time. */
const MIN_REMEMBERED_ENTRIES = 10;
const contents = new WeakMap<Bucket<Entry>, Contents>();

function contentsOf(bucket: Bucket<Entry>): Contents {
  let found = contents.get(bucket);
  if (!found) {
    const exceptions = new Map<string, Exception[]>();
    for (const entry of bucket) {
      if (isRule(entry)) continue;
      for (const name of new Set(entry.policyNames))
        if (!exceptions.get(name)?.push(entry)) exceptions.set(name, [entry]);
    }
    found = { rules: bucket.filter(isRule), exceptions };
    if (bucket.length >= MIN_REMEMBERED_ENTRIES) contents.set(bucket, found);
  }
  return found;
}

function naming(bucket: Bucket<Entry>, policy: Policy, rule: Rule): readonly Exception[] {
  const candidates = contentsOf(bucket).exceptions.get(policy.name) ?? [];
  return candidates.filter((exception) => exception.names(policy, rule));
}

function namespaceOf(admission: AdmissionRequest, kind: GroupVersionKind): string {
  const metadata = (admission.object ?? admission.oldObject)?.metadata;
  if (isNamespace(kind)) return metadata?.name || metadata?.generateName || admission.name || '';
  return admission.namespace || metadata?.namespace || '';
}

function covers(target: Target, admission: AdmissionRequest, kind: GroupVersionKind): boolean {
  return (
    target.operations.includes(admission.operation) &&
    matchWildcard(target.kind, kind.kind) &&
    matchWildcard(target.resource, admission.resource.resource) &&
    matchWildcard(target.subresource, admission.subResource ?? '') &&
    matchWildcard(target.group, kind.group) &&
    matchWildcard(target.version, kind.version)
  );
}
