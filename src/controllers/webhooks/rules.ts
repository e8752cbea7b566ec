// Turns the targets of rules into the `rules` of a webhook: groups, versions, resources and operations.
import { createHash } from 'node:crypto';
import { OPERATIONS, type Operation } from '../../kube/admission.ts';
import type { ApiResource, Discovery } from '../../kube/discovery.ts';
import type { Policy, Rule, Target } from '../../runtime/rule.ts';
import { groupBy } from '../../values/group-by.ts';
import { compileWildcard, hasWildcard, matchWildcard } from '../../values/text/wildcard.ts';
import { hasSharedPath, PHASES_OF, slotOf, type Family } from './placement.ts';

/** Longer rules lose the resources that the cluster does not serve. If they are still too long, they become wildcards. */
const MAX_RULES_BYTES = 24_000;
const MAX_SHARED_NEEDS = 1000;
const WIDENED_FIELDS = ['group', 'version', 'resource', 'subresource', 'scope'] as const;

export type WebhookRule = {
  apiGroups: string[];
  apiVersions: string[];
  operations: Operation[];
  resources: string[];
  scope: string;
};

/** Some operations on one resource. A name is either literal or `*`. */
interface Need {
  readonly group: string;
  readonly version: string;
  readonly resource: string;
  readonly subresource: string;
  readonly scope: string;
  readonly operations: readonly Operation[];
}

/** The needs of one policy, rule by rule. Policies that need the same share one of these. */
type Needs = readonly (readonly Need[])[];

const rowsByKind = new WeakMap<Discovery, Map<string, ApiResource[]>>();

export function servedBy(discovery: Discovery, target: Target): ApiResource[] {
  const byKind = rowsByKind.get(discovery) ?? groupBy(discovery.resources, ({ kind }) => kind);
  rowsByKind.set(discovery, byKind);
  const isKind = compileWildcard(target.kind);
  const rows = hasWildcard(target.kind)
    ? discovery.resources.filter(({ kind }) => isKind(kind))
    : byKind.get(target.kind);
  return (rows ?? []).filter(
    (row) =>
      matchWildcard(target.group, row.group) &&
      matchWildcard(target.version, row.version) &&
      matchWildcard(target.subresource, row.subresource ?? ''),
  );
}

/** Asks for no more requests than the policies may match, in a stable order and a bounded size. */
export function webhookRules(
  family: Family,
  policies: readonly Policy[],
  discovery: Discovery,
  isPool: boolean,
): WebhookRule[] {
  const cache = cacheOf(family, discovery);
  const byRule = [...new Set(policies.map((policy) => cache.needsOf(policy)))].flat();
  // Under Kyverno a CEL kind's rules stay apart, as their author wrote them.
  const exact = family.hasSharedPath || isPool ? condense(byRule.flat()) : inOrder(byRule.flatMap(condense));
  if (fits(exact)) return exact;
  const served = condense(byRule.flat().filter((need) => cache.isServed(need)));
  if (fits(served)) return served;
  return condense(
    byRule.flat().map((need) => ({ ...need, group: '*', version: '*', resource: '*', subresource: '*' })),
  );
}

function fits(rules: readonly WebhookRule[]): boolean {
  return JSON.stringify(rules).length <= MAX_RULES_BYTES;
}

/** Remembers what each policy needs, so that one edit does not work out the needs of 10,000 others again. */
class NeedsCache {
  readonly #family: Family;
  readonly #discovery: Discovery;
  readonly #byPolicy = new WeakMap<Policy, Needs>();
  readonly #bySignature = new Map<string, Needs>();
  #served: Set<string> | undefined;

  constructor(family: Family, discovery: Discovery) {
    this.#family = family;
    this.#discovery = discovery;
  }

  needsOf(policy: Policy): Needs {
    const known = this.#byPolicy.get(policy);
    if (known) return known;
    const signature = signatureOf(policy);
    const needs = this.#bySignature.get(signature) ?? this.#workOut(policy);
    if (this.#bySignature.size >= MAX_SHARED_NEEDS) this.#bySignature.clear();
    this.#bySignature.set(signature, needs);
    this.#byPolicy.set(policy, needs);
    return needs;
  }

  #workOut(policy: Policy): Needs {
    const rules = [...distinctRules(policy).values()].filter(({ phase }) =>
      PHASES_OF[this.#family.stage].includes(phase),
    );
    const all = rules.map((rule) => rule.targets.flatMap((target) => this.#needsOfTarget(policy, rule, target)));
    // Thousands of made-up resources in one policy must not slow down every later plan.
    const isLong = JSON.stringify(all).length > 4 * MAX_RULES_BYTES;
    return isLong ? all.map((needs) => needs.filter((need) => this.isServed(need))) : all;
  }

  isServed(need: Need): boolean {
    this.#served ??= new Set(
      this.#discovery.resources.flatMap((row) =>
        keysCovering({ ...row, subresource: row.subresource ?? '', scope: '*' }),
      ),
    );
    return this.#served.has(keyOf({ ...need, scope: '*' }));
  }

  #needsOfTarget(policy: Policy, rule: Rule, target: Target): Need[] {
    const operations = this.#operationsOf(rule, target);
    // No selector skips a cluster-wide resource, and neither a tenant's condition nor its failure policy may deny those.
    const isConfined = policy.namespace && (target.kind === '*' || slotOf(policy) === 'own');
    return this.#resourcesOf(target).map((found) => ({
      ...found,
      ...(isConfined && { scope: 'Namespaced' }),
      operations,
    }));
  }

  #operationsOf({ phase }: Rule, { operations, impliesOperations }: Target): readonly Operation[] {
    // What was generated must follow its trigger when that changes or goes, whatever the policy matches.
    if (phase === 'generate') return OPERATIONS;
    if (!this.#family.hasSharedPath || (phase !== 'mutate' && phase !== 'verifyImages')) return operations;
    return operations.filter((operation) => operation !== 'DELETE' && !(impliesOperations && operation === 'CONNECT'));
  }

  #resourcesOf(target: Target): Omit<Need, 'operations'>[] {
    if (target.kind !== '*') {
      return servedBy(this.#discovery, target).map(({ group, version, resource, subresource = '', namespaced }) => {
        return { group, version, resource, subresource, scope: namespaced ? 'Namespaced' : '*' };
      });
    }
    const widened = (name: string): string => (hasWildcard(name) ? '*' : name);
    const found = {
      group: widened(target.group),
      version: widened(target.version),
      resource: widened(target.resource),
      subresource: widened(target.subresource),
      scope: target.scope ?? '*',
    };
    // The API server refuses an empty name, and it would refuse the other policies' webhooks with it.
    if (!found.version || !found.resource) return [];
    const reachesPods = found.resource === '*' && !found.subresource && matchWildcard(found.group, '');
    const addsContainers = this.#family.hasSharedPath && reachesPods;
    return addsContainers ? [found, { ...found, resource: 'pods', subresource: 'ephemeralcontainers' }] : [found];
  }
}

const signatures = new WeakMap<Policy, string>();

/** Policies with the same signature have the same needs, whatever the cluster serves. */
export function signatureOf(policy: Policy): string {
  let signature = signatures.get(policy);
  if (!signature) {
    const targets = [...distinctRules(policy).keys()];
    const text = JSON.stringify([!!policy.namespace, hasSharedPath(policy) && slotOf(policy) === 'own', targets]);
    signatures.set(policy, (signature = createHash('sha256').update(text).digest('base64')));
  }
  return signature;
}

const distinctByPolicy = new WeakMap<Policy, Map<string, Rule>>();

/** One rule for each set of needs, by a text that says which. The rules of a large policy mostly match the same kinds. */
function distinctRules(policy: Policy): Map<string, Rule> {
  const textOf = ({ phase, targets }: Rule): string =>
    JSON.stringify([phase, targets.map((target) => ({ ...target, namespaces: undefined }))]);
  const distinct = distinctByPolicy.get(policy) ?? new Map(policy.rules.map((rule) => [textOf(rule), rule]));
  distinctByPolicy.set(policy, distinct);
  return distinct;
}

const caches = new WeakMap<Discovery, Map<Family, NeedsCache>>();

function cacheOf(family: Family, discovery: Discovery): NeedsCache {
  const byFamily = caches.get(discovery) ?? new Map<Family, NeedsCache>();
  const cache = byFamily.get(family) ?? new NeedsCache(family, discovery);
  caches.set(discovery, byFamily.set(family, cache));
  return cache;
}

/** Drops what a wildcard covers, which the API server insists on, and joins resources that have the same operations. */
function condense(all: readonly Need[]): WebhookRule[] {
  const wanted = new Map<string, Need>();
  for (const [key, alike] of groupBy(all, keyOf)) {
    wanted.set(key, {
      ...(alike[0] as Need),
      operations: [...new Set(alike.flatMap((need) => need.operations))].sort(),
    });
  }
  const rules = new Map<string, WebhookRule>();
  for (const need of wanted.values()) {
    const { group, version, scope, resource, subresource } = need;
    const wider = keysCovering(need).map((key) => wanted.get(key));
    const operations = need.operations.filter((operation) =>
      wider.every((other) => other === need || !other?.operations.includes(operation)),
    );
    if (operations.length === 0) continue;
    const key = JSON.stringify([group, version, scope, operations]);
    const rule = rules.get(key) ?? { apiGroups: [group], apiVersions: [version], operations, resources: [], scope };
    rule.resources.push(subresource ? `${resource}/${subresource}` : resource);
    rules.set(key, rule);
  }
  for (const { resources } of rules.values()) resources.sort();
  return inOrder([...rules.values()]);
}

function keyOf(need: Omit<Need, 'operations'>): string {
  return WIDENED_FIELDS.map((field) => `${need[field]}\n`).join('');
}

/** The need's own key, and each that has `*` in place of some of its names. */
function keysCovering(need: Omit<Need, 'operations'>): string[] {
  return WIDENED_FIELDS.reduce((keys, field) => keys.flatMap((key) => [`${key}${need[field]}\n`, `${key}*\n`]), ['']);
}

function inOrder(rules: readonly WebhookRule[]): WebhookRule[] {
  const byOrder = new Map(rules.map((rule) => [orderOf(rule), rule]));
  return [...byOrder].sort(([left], [right]) => (left < right ? -1 : 1)).map(([, rule]) => rule);
}

function orderOf({ apiGroups, apiVersions, resources, operations, scope }: WebhookRule): string {
  const counted = (names: string[]): string => `${String(names.length).padStart(4, '0')} ${names.join(' ')}`;
  return [apiGroups, apiVersions, counted(resources), counted(operations), scope].join('\t');
}
