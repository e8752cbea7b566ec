import { createHash } from 'node:crypto';
import type { Discovery } from '../../kube/discovery.ts';
import type { LabelSelector } from '../../kube/selector.ts';
import type { Policy } from '../../runtime/rule.ts';
import type { ClusterSettings, MatchCondition } from '../settings/settings.ts';
import { belongsTo, classicSuffix, FAMILIES, isExact, needsOwnWebhook, ownParts, PHASES_OF } from './placement.ts';
import type { Family, Stage } from './placement.ts';
import { webhookRules, type WebhookRule } from './rules.ts';

const MAX_TIMEOUT_SECONDS = 30;
const MAX_NAME_LENGTH = 200;
/** A path names its policies, and must fit in a request line. */
const MAX_PATH_LENGTH = 8000;
const LEASE = { group: 'coordination.k8s.io', version: 'v1', kind: 'Lease' };
const LEASES = { name: 'leases', groups: [LEASE.group], resources: ['leases'] };
/** A replica asks these as it starts, when there may be no other to answer the webhook. */
const SELF_REVIEWS = {
  name: 'self-reviews',
  groups: ['authentication.k8s.io', 'authorization.k8s.io'],
  resources: ['selfsubjectreviews', 'selfsubjectaccessreviews', 'selfsubjectrulesreviews'],
};

export interface Circumstances {
  readonly name: string;
  readonly timeoutSeconds: number;
  readonly settings: ClusterSettings;
  readonly discovery: Discovery;
  /** Policies whose own conditions or selectors the API server refused. Their requests are filtered here instead. */
  readonly unfiltered: WeakSet<Policy>;
}

export interface PlannedWebhook {
  readonly path: string;
  readonly policies: readonly Policy[];
  readonly fields: {
    name: string;
    failurePolicy: string;
    matchPolicy: string;
    timeoutSeconds: number;
    reinvocationPolicy?: string;
    namespaceSelector: LabelSelector;
    objectSelector: LabelSelector;
    matchConditions: MatchCondition[];
    rules: WebhookRule[];
  };
}

/** The fewest webhooks that give each policy its own failure policy, selectors, conditions and timeout. */
export function planWebhooks(stage: Stage, policies: readonly Policy[], given: Circumstances): PlannedWebhook[] {
  const names = new Set<string>();
  const planned: PlannedWebhook[] = [];
  for (const family of FAMILIES.filter((candidate) => candidate.stage === stage)) {
    const members = policies.filter(
      (policy) => belongsTo(family, policy) && policy.rules.some(({ phase }) => PHASES_OF[stage].includes(phase)),
    );
    for (const group of groupsOf(family, members, given)) {
      const webhook = webhookOf(family, group, given);
      const { fields, path } = webhook;
      if (fields.rules.length === 0) continue;
      if (names.has(fields.name) || fields.name.length > MAX_NAME_LENGTH) {
        const mark = digest([path, fields.namespaceSelector, fields.objectSelector]);
        fields.name = `${fields.name.slice(0, MAX_NAME_LENGTH).replace(/\.$/, '')}-${mark}`;
      }
      names.add(fields.name);
      planned.push(webhook);
    }
  }
  return planned.sort((left, right) => (left.fields.name < right.fields.name ? -1 : 1));
}

function groupsOf(family: Family, members: readonly Policy[], given: Circumstances): Policy[][] {
  const groups: Policy[][] = [];
  const open = new Map<string, { group: Policy[]; length: number }>();
  for (const policy of members) {
    if (needsOwnWebhook(policy)) {
      groups.push([policy]);
      continue;
    }
    const key = JSON.stringify([policy.failurePolicy, selectorsOf(policy, given)]);
    let shared = open.get(key);
    if (!shared || (family.kind && shared.length > MAX_PATH_LENGTH)) {
      open.set(key, (shared = { group: [], length: 0 }));
      groups.push(shared.group);
    }
    shared.group.push(policy);
    shared.length += policy.name.length + 1;
  }
  return groups;
}

function webhookOf(family: Family, policies: readonly Policy[], given: Circumstances): PlannedWebhook {
  const { settings, discovery } = given;
  const first = policies[0] as Policy;
  const registered = policies.flatMap((policy) =>
    policy.rules.filter(({ phase }) => PHASES_OF[family.stage].includes(phase)).map((rule) => ({ policy, rule })),
  );
  const rules = webhookRules(registered, discovery);
  const timeouts = policies.map(({ webhook }) => webhook.timeoutSeconds ?? given.timeoutSeconds);
  const reinvokes = !family.kind || policies.some(({ reinvoke }) => reinvoke);
  return {
    path: family.path + (family.kind ? policies.map(({ name }) => `/${name}`).join('') : classicSuffix(first)),
    policies,
    fields: {
      name: [`${family.stem}.${given.name}.svc`, first.failurePolicy.toLowerCase(), ...ownParts(first)].join('-'),
      failurePolicy: first.failurePolicy,
      matchPolicy: isExact(first) ? 'Exact' : 'Equivalent',
      timeoutSeconds: Math.min(Math.max(1, ...timeouts), MAX_TIMEOUT_SECONDS),
      ...(family.stage === 'mutate' && { reinvocationPolicy: reinvokes ? 'IfNeeded' : 'Never' }),
      ...selectorsOf(first, given),
      matchConditions: [
        ...(given.unfiltered.has(first) ? [] : (first.webhook.matchConditions ?? [])),
        ...settings.matchConditions,
        // Filtering Leases here alone would let an outage stop every leader election, and every node's heartbeat.
        ...(settings.filtersResource(LEASE, '', '', '') ? exemption(LEASES, rules) : []),
        ...exemption(SELF_REVIEWS, rules),
      ],
      rules,
    },
  };
}

function selectorsOf(
  policy: Policy,
  { settings, unfiltered }: Circumstances,
): Record<'namespaceSelector' | 'objectSelector', LabelSelector> {
  const own = unfiltered.has(policy) ? {} : policy.webhook;
  // A tenant's conditions must not be run on other namespaces' requests, where an error in them would deny.
  const isPinned = policy.namespace && (policy.language !== 'classic' || needsOwnWebhook(policy));
  const pin = { key: 'kubernetes.io/metadata.name', operator: 'In', values: [policy.namespace ?? ''] };
  const namespaces = isPinned ? { matchExpressions: [pin] } : own.namespaceSelector;
  return {
    namespaceSelector: both(namespaces, settings.webhookSelectors.namespaceSelector),
    objectSelector: both(own.objectSelector, settings.webhookSelectors.objectSelector),
  };
}

function both(left: LabelSelector | undefined, right: LabelSelector | undefined): LabelSelector {
  const matchLabels = { ...left?.matchLabels, ...right?.matchLabels };
  const matchExpressions = [...(left?.matchExpressions ?? []), ...(right?.matchExpressions ?? [])];
  return {
    ...(Object.keys(matchLabels).length > 0 && { matchLabels }),
    ...(matchExpressions.length > 0 && { matchExpressions }),
  };
}

/** The condition that keeps some resources from a webhook, if its rules reach them. */
function exemption({ name, groups, resources }: typeof LEASES, rules: readonly WebhookRule[]): MatchCondition[] {
  const overlap = (named: string[], exempt: string[]): boolean =>
    named.some((each) => ['*', ...exempt].includes(each.replace(/\/\*$/, '')));
  if (!rules.some((rule) => overlap(rule.apiGroups, groups) && overlap(rule.resources, resources))) return [];
  const [inGroup, isNamed] = [`group in ${JSON.stringify(groups)}`, `resource in ${JSON.stringify(resources)}`];
  return [
    { name: `thyra-exclude-${name}`, expression: `!(request.resource.${inGroup} && request.resource.${isNamed})` },
  ];
}

function digest(value: unknown): string {
  return createHash('sha256').update(JSON.stringify(value)).digest('hex').slice(0, 8);
}
