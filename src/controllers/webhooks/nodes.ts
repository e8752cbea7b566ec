// Thyra runs on nodes. If its outage kept a kubelet from registering, or a failed node from being tainted, it could
// never come back. No rule judges those writes, so the API server keeps them from every webhook that fails closed.
import type { Policy } from '../../runtime/rule.ts';
import { splitList } from '../settings/exclusions.ts';
import { type ClusterSettings, CONTROL_PLANE_USER, isOnlyForNamingRules, namesKind } from '../settings/settings.ts';
import type { Stage } from './placement.ts';
import type { WebhookRule } from './rules.ts';
import type { PlannedWebhook } from './webhook.ts';

const NODE = { group: '', version: 'v1', kind: 'Node', resource: 'nodes' };

/** Those writes still trigger background work, so a webhook that records some gets a twin that fails open. */
export function sparingNodes(webhook: PlannedWebhook, stage: Stage, settings: ClusterSettings): PlannedWebhook[] {
  const { fields, policies } = webhook;
  const rules = fields.rules.filter(reachesNodes);
  if (fields.failurePolicy !== 'Fail' || rules.length === 0 || !isOnlyForNamingRules(settings, NODE)) return [webhook];
  const isSpared = sparedWrites(settings);
  const adding = (name: string, expression: string): PlannedWebhook['fields'] => ({
    ...fields,
    matchConditions: [...fields.matchConditions, { name, expression }],
  });
  const strict = { ...webhook, fields: adding('thyra-exclude-nodes', `!(${isSpared})`) };
  if (stage !== 'validate' || !policies.some(hasWorkOnNodes)) return [strict];
  const twin = {
    ...adding('thyra-only-nodes', isSpared),
    name: `${fields.name}-nodes`,
    failurePolicy: 'Ignore',
    rules,
  };
  return [strict, { ...webhook, fields: twin }];
}

function reachesNodes({ apiGroups, resources, scope }: WebhookRule): boolean {
  const isNamed = resources.some((each) => ['*', NODE.resource].includes(each.split('/')[0] ?? ''));
  return isNamed && scope !== 'Namespaced' && apiGroups.some((group) => group === '' || group === '*');
}

function hasWorkOnNodes({ namespace, rules }: Policy): boolean {
  return (
    !namespace && rules.some((rule) => ['generate', 'mutateExisting'].includes(rule.phase) && namesKind(rule, NODE))
  );
}

/** Gives a CEL expression. Kubelets are left out of it if the settings may have rules judge one of them. */
function sparedWrites({ written }: ClusterSettings): string {
  const { excludeGroups, excludeUsernames, excludeRoles, excludeClusterRoles } = written;
  const takesBack = [excludeGroups, excludeUsernames, excludeRoles, excludeClusterRoles].join().includes('!');
  const users = [`request.userInfo.?username.orValue('').matches(${JSON.stringify(CONTROL_PLANE_USER.source)})`];
  if (!takesBack && splitList(excludeGroups).includes('system:nodes'))
    users.push(`'system:nodes' in request.userInfo.?groups.orValue([])`);
  return `request.resource.group == '' && request.resource.resource == 'nodes' && (${users.join(' || ')})`;
}
