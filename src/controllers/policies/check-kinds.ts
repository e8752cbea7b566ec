import type { LiveDiscovery } from '../../cluster/discovery.ts';
import type { Target } from '../../runtime/rule.ts';
import { deepEqual } from '../../values/json.ts';
import { hasWildcard } from '../../values/text/wildcard.ts';
import type { Candidate, Objections } from '../framework/host.ts';
import { servedBy } from '../webhooks/rules.ts';

/** As in Kyverno, a validate rule is refused if the cluster serves none of the kinds that it names, since it would guard nothing. */
export async function checkKinds(discovery: LiveDiscovery, { policy, admission }: Candidate): Promise<Objections> {
  if (deepEqual(admission.oldObject?.spec, admission.object?.spec)) return {};
  const isUnknown = (target: Target): boolean =>
    !hasWildcard(target.kind) && servedBy(discovery.current, target).length === 0;
  const rules = policy.rules.filter(
    ({ phase, autogen, targets }) => phase === 'validate' && !autogen && targets.length > 0,
  );
  if (rules.some(({ targets }) => targets.every(isUnknown))) await discovery.refresh();
  const errors = rules.flatMap(({ name, targets }) =>
    (targets.every(isUnknown) ? targets : []).map(({ group, version, kind, subresource }) => {
      const written = [group, version, kind, subresource].filter((part) => part && part !== '*').join('/');
      return `rule ${name}: the cluster serves no kind ${written} (check its spelling, or install its CRD first)`;
    }),
  );
  return { errors: [...new Set(errors)] };
}
