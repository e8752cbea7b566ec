import type { ApiResource, Discovery } from '../../kube/discovery.ts';
import type { Policy, Target } from '../../runtime/rule.ts';
import { matchWildcard } from '../../values/text/wildcard.ts';
import type { Objections } from '../framework/host.ts';
import { servedBy } from '../webhooks/rules.ts';
import type { ClusterSettings } from './settings.ts';

/** Warns of a rule that the filters leave with no request, such as one about Nodes. Its policy would still be Ready. */
export function checkFilters(policy: Policy, settings: ClusterSettings, discovery: Discovery): Objections {
  const isFiltered = (row: ApiResource): boolean =>
    settings.filtersResource(row, row.subresource ?? '', policy.namespace ?? '', '');
  const isUnseen = (target: Target): boolean => {
    const rows = servedBy(discovery, target).filter(({ resource }) => matchWildcard(target.resource, resource));
    return rows.length > 0 && rows.every(isFiltered);
  };
  const warnings = (policy.admission ? policy.rules : [])
    .filter(({ autogen, targets }) => !autogen && targets.length > 0 && targets.every(isUnseen))
    .map(
      ({ name }) =>
        `${name ? `rule ${name}` : 'this policy'} is NOT ENFORCED at admission: the server's resourceFilters leave out all that it matches`,
    );
  return { warnings: [...new Set(warnings)] };
}
