import type { LiveDiscovery } from '../../cluster/discovery.ts';
import type { Policy, Target } from '../../runtime/rule.ts';
import { hasWildcard } from '../../values/wildcard.ts';
import type { Objections } from '../host.ts';
import { servedBy } from '../webhooks/rules.ts';

/** Holds the kinds that a classic policy matches to those that the cluster serves. */
export async function checkKinds(discovery: LiveDiscovery, policy: Policy): Promise<Objections> {
  if (policy.language !== 'classic') return {};
  const targets = policy.rules.flatMap((rule) => (rule.autogen ? [] : rule.targets)).filter(({ kind }) => kind !== '*');
  const isUnknown = (target: Target): boolean => servedBy(discovery.current, target).length === 0;
  if (targets.some(isUnknown)) await discovery.refresh();
  const isClusterWide = (target: Target): boolean =>
    !isUnknown(target) && servedBy(discovery.current, target).every(({ namespaced }) => !namespaced);
  const outside = policy.namespace
    ? targets.filter((target) => !hasWildcard(target.kind) && isClusterWide(target))
    : [];
  return {
    errors: namesOf(outside).map((kind) => `a namespaced policy cannot match the cluster-wide kind ${kind}`),
    warnings: namesOf(targets.filter(isUnknown)).map(
      (kind) => `the cluster serves no kind ${kind}; the policy will apply to it once it does`,
    ),
  };
}

function namesOf(targets: readonly Target[]): string[] {
  const nameOf = ({ group, version, kind, subresource }: Target): string =>
    [group, version, kind, subresource].filter((part) => part && part !== '*').join('/');
  return [...new Set(targets.map(nameOf))];
}
