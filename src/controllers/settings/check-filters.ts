import type { ApiResource, Discovery } from '../../kube/discovery.ts';
import type { Policy, Rule, Target } from '../../runtime/rule.ts';
import { matchWildcard } from '../../values/text/wildcard.ts';
import type { Objections } from '../framework/host.ts';
import { servedBy } from '../webhooks/rules.ts';
import { type ClusterSettings, namesKind } from './settings.ts';

/** Warns of a rule that the filters leave with no request, such as one about Events. Its policy would still be Ready. */
export function checkFilters(policy: Policy, settings: ClusterSettings, discovery: Discovery): Objections {
  const isFiltered = (rule: Rule, row: ApiResource): boolean => {
    const filters = namesKind(rule, row) ? settings.filtersFirmly : settings.filtersResource;
    return filters(row, row.subresource ?? '', policy.namespace ?? '', '');
  };
  const isUnseen = (rule: Rule, target: Target): boolean => {
    const rows = servedBy(discovery, target).filter(({ resource }) => matchWildcard(target.resource, resource));
    return rows.length > 0 && rows.every((row) => isFiltered(rule, row));
  };
  const warnings = (policy.admission ? policy.rules : [])
    .filter(
      (rule) => !rule.autogen && rule.targets.length > 0 && rule.targets.every((target) => isUnseen(rule, target)),
    )
    .map(
      ({ name }) =>
        `${name ? `rule ${name}` : 'this policy'} is NOT ENFORCED at admission: the server's resourceFilters leave out all that it matches`,
    );
  return { warnings: [...new Set(warnings)] };
}
