import { OPERATIONS, type Operation } from '../../kube/admission.ts';
import type { ApiResource, Discovery } from '../../kube/discovery.ts';
import type { Policy, Rule, Target } from '../../runtime/rule.ts';
import { valueAt } from '../../values/json.ts';
import { matchWildcard } from '../../values/text/wildcard.ts';

export type WebhookRule = {
  apiGroups: string[];
  apiVersions: string[];
  operations: Operation[];
  resources: string[];
  scope: string;
};

/** One operation on one resource. A name is either literal or `*`. */
interface Need {
  readonly group: string;
  readonly version: string;
  readonly resource: string;
  readonly subresource: string;
  readonly scope: string;
  readonly operation: Operation;
}

export interface Registered {
  readonly policy: Policy;
  readonly rule: Rule;
}

export function servedBy(discovery: Discovery, target: Target): ApiResource[] {
  return discovery.resources.filter(
    (row) =>
      matchWildcard(target.kind, row.kind) &&
      matchWildcard(target.group, row.group) &&
      matchWildcard(target.version, row.version) &&
      matchWildcard(target.subresource, row.subresource ?? ''),
  );
}

/** The `rules` of a webhook: no more requests than these rules may match, in a stable order. */
export function webhookRules(registered: readonly Registered[], discovery: Discovery): WebhookRule[] {
  const classic = registered.filter(({ policy }) => policy.language === 'classic');
  const rules = [
    ...condense(classic.flatMap((entry) => needsOf(entry, discovery))),
    // A CEL kind's rules stay apart, as their author wrote them.
    ...registered.flatMap((entry) => (entry.policy.language === 'classic' ? [] : condense(needsOf(entry, discovery)))),
  ];
  const byOrder = new Map(rules.map((rule) => [orderOf(rule), rule]));
  return [...byOrder].sort(([left], [right]) => (left < right ? -1 : 1)).map(([, rule]) => rule);
}

const known = new WeakMap<Discovery, WeakMap<Rule, Need[]>>();

function needsOf({ policy, rule }: Registered, discovery: Discovery): Need[] {
  const byRule = known.get(discovery) ?? new WeakMap<Rule, Need[]>();
  // No selector skips a cluster-wide resource, and an error in a tenant's condition must not deny those.
  const confinement = policy.namespace && policy.webhook.matchConditions?.length ? { scope: 'Namespaced' } : {};
  const needs =
    byRule.get(rule) ??
    rule.targets.flatMap((target) => {
      const operations = operationsOf(policy, rule, target);
      return resourcesOf(policy, target, discovery).flatMap((found) =>
        operations.map((operation) => ({ ...found, ...confinement, operation })),
      );
    });
  known.set(discovery, byRule.set(rule, needs));
  return needs;
}

function operationsOf(policy: Policy, { phase, path }: Rule, { operations }: Target): readonly Operation[] {
  // What was generated must follow its trigger when that changes or goes, whatever the policy matches.
  if (phase === 'generate') return OPERATIONS;
  if (policy.language !== 'classic' || (phase !== 'mutate' && phase !== 'verifyImages')) return operations;
  const connects = JSON.stringify(valueAt(policy.document.value, [...path, 'match']))?.includes('"CONNECT"');
  return operations.filter((operation) => operation !== 'DELETE' && (connects || operation !== 'CONNECT'));
}

function resourcesOf(policy: Policy, target: Target, discovery: Discovery): Omit<Need, 'operation'>[] {
  if (target.kind !== '*') {
    return servedBy(discovery, target).map(({ group, version, resource, subresource = '', namespaced }) => {
      return { group, version, resource, subresource, scope: namespaced ? 'Namespaced' : '*' };
    });
  }
  const widened = (name: string): string => (/[*?]/.test(name) ? '*' : name);
  const isConfined = policy.language === 'classic' && policy.namespace;
  const found = {
    group: widened(target.group),
    version: widened(target.version),
    resource: widened(target.resource),
    subresource: widened(target.subresource),
    scope: target.scope ?? (isConfined ? 'Namespaced' : '*'),
  };
  // The API server refuses an empty name, and it would refuse the other policies' webhooks with it.
  if (!found.version || !found.resource) return [];
  const reachesPods = found.resource === '*' && !found.subresource && matchWildcard(found.group, '');
  const addsContainers = policy.language === 'classic' && reachesPods;
  return addsContainers ? [found, { ...found, resource: 'pods', subresource: 'ephemeralcontainers' }] : [found];
}

/** Drops what a wildcard covers, which the API server insists on, and joins resources that have the same operations. */
function condense(all: readonly Need[]): WebhookRule[] {
  const needs = [...new Map(all.map((need) => [Object.values(need).join(' '), need])).values()];
  const byResource = new Map<string, Need[]>();
  for (const need of needs) {
    if (needs.some((other) => other !== need && covers(other, need))) continue;
    const key = [need.group, need.version, need.scope, need.resource, need.subresource].join(' ');
    byResource.set(key, [...(byResource.get(key) ?? []), need]);
  }
  const rules = new Map<string, WebhookRule>();
  for (const alike of byResource.values()) {
    const { group, version, scope, resource, subresource } = alike[0] as Need;
    const operations = alike.map(({ operation }) => operation).sort();
    const key = [group, version, scope, operations].join(' ');
    const resources = [...(rules.get(key)?.resources ?? []), subresource ? `${resource}/${subresource}` : resource];
    rules.set(key, { apiGroups: [group], apiVersions: [version], operations, resources: resources.sort(), scope });
  }
  return [...rules.values()];
}

function covers(wide: Need, narrow: Need): boolean {
  const within = (key: keyof Need): boolean => wide[key] === '*' || wide[key] === narrow[key];
  return (
    wide.operation === narrow.operation &&
    within('resource') &&
    within('subresource') &&
    within('group') &&
    within('version') &&
    within('scope')
  );
}

function orderOf({ apiGroups, apiVersions, resources, operations, scope }: WebhookRule): string {
  const counted = (names: string[]): string => `${String(names.length).padStart(4, '0')} ${names.join(' ')}`;
  return [apiGroups, apiVersions, counted(resources), counted(operations), scope].join('\t');
}
