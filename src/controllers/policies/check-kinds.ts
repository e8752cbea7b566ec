import type { LiveDiscovery } from '../../cluster/discovery.ts';
import type { ApiResource } from '../../kube/discovery.ts';
import type { Rule, Target } from '../../runtime/rule.ts';
import { deepEqual } from '../../values/json.ts';
import { hasWildcard } from '../../values/text/wildcard.ts';
import type { AppliedPolicy, Objections } from '../framework/host.ts';
import { servedBy } from '../webhooks/rules.ts';

/** Refuses rules that would guard nothing in this cluster, as Kyverno does. Only classic rules name kinds. */
export async function checkKinds(discovery: LiveDiscovery, { policy, admission }: AppliedPolicy): Promise<Objections> {
  if (deepEqual(admission.oldObject?.spec, admission.object?.spec)) return {};
  const rowsOf = (target: Target): ApiResource[] => servedBy(discovery.current, target);
  const isUnknown = (target: Target): boolean => !hasWildcard(target.kind) && rowsOf(target).length === 0;
  const isClusterWide = (target: Target): boolean =>
    !hasWildcard(target.kind) && !isUnknown(target) && rowsOf(target).every(({ namespaced }) => !namespaced);
  const rules = policy.rules.filter(({ phase, autogen }) => phase !== 'cleanup' && !autogen);
  const isBlind = ({ phase, targets }: Rule): boolean => phase === 'validate' && targets.every(isUnknown);
  if (rules.some(isBlind)) await discovery.refresh();
  const errors = rules.flatMap((rule) => [
    ...(isBlind(rule) ? rule.targets : []).map(
      (target) =>
        `rule ${rule.name}: the cluster serves no kind ${nameOf(target)} (check its spelling, or install its CRD first)`,
    ),
    ...(policy.namespace ? rule.targets.filter(isClusterWide) : []).map(
      (target) =>
        `rule ${rule.name}: ${nameOf(target)} is cluster-wide, so a namespaced policy never sees it (write a ClusterPolicy)`,
    ),
  ]);
  return { errors: [...new Set(errors)] };
}

function nameOf({ group, version, kind, subresource }: Target): string {
  return [group, version, kind, subresource].filter((part) => part && part !== '*').join('/');
}
