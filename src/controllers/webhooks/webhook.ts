// The fields of one webhook, for some policies that plan.ts has put together.
import type { Discovery } from '../../kube/discovery.ts';
import type { LabelSelector } from '../../kube/selector.ts';
import type { Policy, WebhookNeeds } from '../../runtime/rule.ts';
import type { ClusterSettings, MatchCondition } from '../settings/settings.ts';
import type { Family } from './placement.ts';
import { webhookRules, type WebhookRule } from './rules.ts';

const MAX_TIMEOUT_SECONDS = 30;
const LEASE = { group: 'coordination.k8s.io', version: 'v1', kind: 'Lease' };
const LEASES = { name: 'leases', groups: [LEASE.group], resources: ['leases'] };
/** A replica asks these as it starts, when there may be no other to answer the webhook. */
const SELF_REVIEWS = {
  name: 'self-reviews',
  groups: ['authentication.k8s.io', 'authorization.k8s.io'],
  resources: ['selfsubjectreviews', 'selfsubjectaccessreviews', 'selfsubjectrulesreviews'],
};

export interface WebhookContext {
  readonly name: string;
  readonly timeoutSeconds: number;
  readonly settings: ClusterSettings;
  readonly discovery: Discovery;
}

/** What the API server checks before it calls, apart from the rules and the settings. */
export type WebhookFilters = Omit<WebhookNeeds, 'timeoutSeconds'>;

interface Order {
  readonly family: Family;
  readonly policies: readonly Policy[];
  readonly path: string;
  readonly filters?: WebhookFilters;
  readonly nameParts?: readonly string[];
  readonly isPool?: boolean;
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

/** The webhook is as strict and as patient as the most demanding of its policies. */
export function webhookOf(order: Order, context: WebhookContext): PlannedWebhook {
  const { family, policies, path, filters = {}, nameParts = [], isPool = false } = order;
  const { settings, discovery } = context;
  const rules = webhookRules(family, policies, discovery, isPool);
  const failurePolicy = policies.some((policy) => policy.failurePolicy === 'Fail') ? 'Fail' : 'Ignore';
  const timeout = policies.reduce(
    (longest, { webhook }) => Math.max(longest, webhook.timeoutSeconds ?? context.timeoutSeconds),
    1,
  );
  const reinvokes = family.hasSharedPath || policies.some(({ reinvoke }) => reinvoke);
  return {
    path,
    policies,
    fields: {
      name: [`${family.stem}.${context.name}.svc`, failurePolicy.toLowerCase(), ...nameParts].join('-'),
      failurePolicy,
      matchPolicy: filters.matchPolicy ?? 'Equivalent',
      timeoutSeconds: Math.min(timeout, MAX_TIMEOUT_SECONDS),
      ...(family.stage === 'mutate' && { reinvocationPolicy: reinvokes ? 'IfNeeded' : 'Never' }),
      namespaceSelector: both(filters.namespaceSelector, settings.webhookSelectors.namespaceSelector),
      objectSelector: both(filters.objectSelector, settings.webhookSelectors.objectSelector),
      matchConditions: [
        ...(filters.matchConditions ?? []),
        ...settings.matchConditions,
        // If only Thyra filtered Leases, its outage would stop every leader election and every node's heartbeat.
        ...(settings.filtersResource(LEASE, '', '', '') ? exemption(LEASES, rules) : []),
        ...exemption(SELF_REVIEWS, rules),
      ],
      rules,
    },
  };
}

export function inNamespaces(operator: 'In' | 'NotIn', values: string[]): LabelSelector {
  return values.length > 0 ? { matchExpressions: [{ key: 'kubernetes.io/metadata.name', operator, values }] } : {};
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
