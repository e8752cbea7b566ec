// Divides the policies of one stage among webhooks, within a size that etcd can always store.
//
// While there is room, a policy gets a webhook with its own selectors and conditions, as under Kyverno. Past that,
// cluster-wide policies share webhooks that only name them, and namespaces share a pool. Every policy checks its own
// selectors and conditions, so such sharing sends Thyra more requests and changes no verdict.
import { createHash } from 'node:crypto';
import type { LabelSelector } from '../../kube/selector.ts';
import type { Policy } from '../../runtime/rule.ts';
import { groupBy } from '../../values/group-by.ts';
import { sameItems } from '../../values/list-changes.ts';
import { sparingNodes } from './nodes.ts';
import { belongsTo, FAMILIES, needsOwnWebhook, PHASES_OF, POOL_PATH, slotOf } from './placement.ts';
import type { Family, Stage } from './placement.ts';
import { signatureOf } from './rules.ts';
import { inNamespaces, webhookOf, type WebhookFilters, type PlannedWebhook, type WebhookContext } from './webhook.ts';

/** The API server tests each webhook on each request, and etcd stores 1.5 MiB at most. */
const MAX_DEDICATED_WEBHOOKS = 200;
const MAX_DEDICATED_BYTES = 400_000;
/** The share of those that one cluster-wide webhook, or one namespace within a family, may take. */
const MAX_SHARE_WEBHOOKS = 8;
const MAX_SHARE_BYTES = 32_000;
/** With more namespaces than this in a family, all of them are pooled, so that one more changes nothing. */
const MAX_DEDICATED_NAMESPACES = 50;
/** A pool with a longer list of namespaces takes all that no other webhook has. */
const MAX_POOL_LIST_BYTES = 24_000;
const MAX_NAME_LENGTH = 200;
/** A path names its policies, and must fit in a request line. */
const MAX_PATH_LENGTH = 8000;

export interface PlanContext extends WebhookContext {
  /** Policies whose own conditions or selectors the API server refused. */
  readonly unfiltered: WeakSet<Policy>;
  /** What the paths that name no policies must say of those that are moving. See moves.ts. */
  readonly movesSuffix: string;
  /** Whether every replica is known to serve the paths that policies share when there is no room for their own. */
  readonly mayShare: boolean;
  /** The size of the authority's certificates, which each webhook repeats. */
  readonly bundleBytes: number;
}

/** Remembers the last plan of one stage. Most edits change what a policy does, and nothing about its webhook. */
export class StagePlan {
  readonly #stage: Stage;
  #last: { policies: readonly Policy[]; context: PlanContext; webhooks: PlannedWebhook[] } | undefined;

  constructor(stage: Stage) {
    this.#stage = stage;
  }

  update(policies: readonly Policy[], context: PlanContext): PlannedWebhook[] {
    const last = this.#last;
    const isCurrent =
      last && sameItems(Object.values(last.context), Object.values(context)) && askTheSame(last.policies, policies);
    this.#last = {
      policies,
      context,
      webhooks: isCurrent ? last.webhooks : planWebhooks(this.#stage, policies, context),
    };
    return this.#last.webhooks;
  }

  forget(): void {
    this.#last = undefined;
  }
}

function askTheSame(before: readonly Policy[], after: readonly Policy[]): boolean {
  const needsOf = (policy: Policy): string => {
    const { kind, namespace, name, admission, payloadMode, failurePolicy, reinvoke, webhook } = policy;
    return JSON.stringify([
      kind,
      namespace,
      name,
      admission,
      payloadMode,
      failurePolicy,
      reinvoke,
      webhook,
      signatureOf(policy),
    ]);
  };
  return (
    before.length === after.length &&
    before.every((old, at) => old === after[at] || needsOf(old) === needsOf(after[at] as Policy))
  );
}

export function planWebhooks(stage: Stage, policies: readonly Policy[], context: PlanContext): PlannedWebhook[] {
  const byKind = groupBy(policies, ({ kind }) => kind);
  const planner = new Planner(context);
  const tenants = FAMILIES.filter((family) => family.stage === stage).map((family) => {
    const members = family.kinds
      .flatMap((kind) => byKind.get(kind) ?? [])
      .filter(
        (policy) => belongsTo(family, policy) && policy.rules.some(({ phase }) => PHASES_OF[stage].includes(phase)),
      );
    const places = groupBy(members, (policy) => {
      if (family.hasSharedPath && slotOf(policy) !== 'own') return slotOf(policy);
      return policy.namespace ? 'namespaced' : 'clusterWide';
    });
    for (const slot of ['fail', 'ignore'] as const) planner.addShared(family, places.get(slot));
    planner.addClusterWide(family, places.get('clusterWide') ?? []);
    return { family, members: places.get('namespaced') ?? [] };
  });
  // Tenants come last, so that they never take the room of a cluster-wide policy.
  for (const { family, members } of tenants) planner.addNamespaced(family, members);
  const webhooks = planner.webhooks.filter(({ fields }) => fields.rules.length > 0);
  return withUniqueNames(webhooks.flatMap((webhook) => sparingNodes(webhook, stage, context.settings)));
}

class Planner {
  readonly webhooks: PlannedWebhook[] = [];
  readonly #context: PlanContext;
  #dedicatedWebhooks = 0;
  #dedicatedBytes = 0;

  constructor(context: PlanContext) {
    this.#context = context;
  }

  addShared(family: Family, policies: readonly Policy[] | undefined): void {
    if (!policies?.[0]) return;
    const path = `${family.path}/${slotOf(policies[0])}${this.#context.movesSuffix}`;
    this.webhooks.push(webhookOf({ family, policies, path }, this.#context));
  }

  addClusterWide(family: Family, policies: readonly Policy[]): void {
    const left = this.#groupsOf(policies).flatMap((group) => (this.#dedicate(family, [group]) ? [] : group));
    for (const alike of groupBy(left, ({ failurePolicy, webhook }) => failurePolicy + webhook.matchPolicy).values()) {
      for (const group of withinPathLength(alike)) {
        const { failurePolicy, webhook } = group[0] as Policy;
        const start = family.hasSharedPath ? `${family.path}/${failurePolicy.toLowerCase()}/named` : family.path;
        const [path, filters] = [start + namesOf(group), { matchPolicy: webhook.matchPolicy }];
        this.webhooks.push(webhookOf({ family, policies: group, path, filters, nameParts: ['named'] }, this.#context));
      }
    }
  }

  /** A namespace is pooled whole or not at all, so the API server's selectors alone say where a policy runs. */
  addNamespaced(family: Family, policies: readonly Policy[]): void {
    const byNamespace = groupBy(policies, ({ namespace = '' }) => namespace);
    const dedicated: string[] = [];
    const isCrowded = this.#context.mayShare && byNamespace.size > MAX_DEDICATED_NAMESPACES;
    for (const [namespace, own] of isCrowded ? [] : byNamespace) {
      if (!this.#dedicate(family, this.#groupsOf(own))) continue;
      dedicated.push(namespace);
      byNamespace.delete(namespace);
    }
    const byFailurePolicy = groupBy(byNamespace, ([, own]) =>
      own.some(({ failurePolicy }) => failurePolicy === 'Fail'),
    );
    const pools = Array.from(byFailurePolicy.values(), (entries) => ({
      namespaces: entries.map(([namespace]) => namespace),
      policies: entries.flatMap(([, own]) => own),
    }));
    const listed = pools.filter(({ namespaces }) => fitsList(namespaces));
    for (const pool of listed) this.#addPool(family, pool.policies, inNamespaces('In', pool.namespaces));
    const others = inNamespaces('NotIn', [...dedicated, ...listed.flatMap(({ namespaces }) => namespaces)]);
    const rest = pools.flatMap((pool) => (listed.includes(pool) ? [] : pool.policies));
    if (rest.length > 0) this.#addPool(family, rest, others);
  }

  #addPool(family: Family, policies: readonly Policy[], namespaceSelector: LabelSelector): void {
    const path = POOL_PATH + family.path + (family.hasSharedPath ? this.#context.movesSuffix : '');
    const order = { family, policies, path, filters: { namespaceSelector }, nameParts: ['pooled'], isPool: true };
    this.webhooks.push(webhookOf(order, this.#context));
  }

  /** Gives each group a webhook with its own filters, if there is room for all of them. */
  #dedicate(family: Family, groups: readonly Policy[][]): boolean {
    const count = this.#dedicatedWebhooks + groups.length;
    const { mayShare } = this.#context;
    if (mayShare && (groups.length > MAX_SHARE_WEBHOOKS || count > MAX_DEDICATED_WEBHOOKS)) return false;
    const webhooks = groups.map((group) => this.#dedicated(family, group));
    const ownBytes = Buffer.byteLength(JSON.stringify(webhooks.map(({ path, fields }) => [path, fields])));
    const bytes = this.#dedicatedBytes + ownBytes + groups.length * this.#context.bundleBytes;
    if (mayShare && (ownBytes > MAX_SHARE_BYTES || bytes > MAX_DEDICATED_BYTES)) return false;
    this.#dedicatedWebhooks = count;
    this.#dedicatedBytes = bytes;
    this.webhooks.push(...webhooks);
    return true;
  }

  #dedicated(family: Family, policies: readonly Policy[]): PlannedWebhook {
    const first = policies[0] as Policy;
    const nameParts = needsOwnWebhook(first) ? ['finegrained', first.namespace ?? [], first.name].flat() : [];
    const suffix = family.hasSharedPath
      ? `/${[first.failurePolicy.toLowerCase(), ...nameParts].join('/')}`
      : namesOf(policies);
    const order = { family, policies, path: family.path + suffix, filters: this.#filtersOf(first), nameParts };
    return webhookOf(order, this.#context);
  }

  #filtersOf(policy: Policy): WebhookFilters {
    const own = this.#context.unfiltered.has(policy) ? { matchPolicy: policy.webhook.matchPolicy } : policy.webhook;
    // A tenant's conditions must not be run on other namespaces' requests, where an error in them would deny.
    return policy.namespace ? { ...own, namespaceSelector: inNamespaces('In', [policy.namespace]) } : own;
  }

  /** The fewest groups that give each policy its own failure policy, selectors, conditions and timeout. */
  #groupsOf(policies: readonly Policy[]): Policy[][] {
    const alike = groupBy(policies, (policy) => {
      if (needsOwnWebhook(policy)) return policy;
      const { namespaceSelector, objectSelector } = this.#filtersOf(policy);
      return JSON.stringify([policy.failurePolicy, namespaceSelector ?? {}, objectSelector ?? {}]);
    });
    return [...alike.values()].flatMap(withinPathLength);
  }
}

function namesOf(policies: readonly Policy[]): string {
  return policies.map(({ name }) => `/${name}`).join('');
}

function withinPathLength(policies: readonly Policy[]): Policy[][] {
  let length = 0;
  return [...groupBy(policies, ({ name }) => Math.floor((length += name.length + 1) / MAX_PATH_LENGTH)).values()];
}

function fitsList(namespaces: readonly string[]): boolean {
  return namespaces.reduce((bytes, { length }) => bytes + length + 3, 0) <= MAX_POOL_LIST_BYTES;
}

function withUniqueNames(webhooks: PlannedWebhook[]): PlannedWebhook[] {
  const names = new Set<string>();
  for (const { path, fields } of webhooks) {
    if (names.has(fields.name) || fields.name.length > MAX_NAME_LENGTH) {
      const marked = JSON.stringify([path, fields.namespaceSelector, fields.objectSelector]);
      const mark = createHash('sha256').update(marked).digest('hex').slice(0, 16);
      fields.name = `${fields.name.slice(0, MAX_NAME_LENGTH).replace(/\.$/, '')}-${mark}`;
    }
    names.add(fields.name);
  }
  return webhooks.sort((left, right) => (left.fields.name < right.fields.name ? -1 : 1));
}
