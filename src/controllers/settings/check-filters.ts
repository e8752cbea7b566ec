import type { Discovery } from '../../kube/discovery.ts';
import type { Policy, Rule, Target } from '../../runtime/rule.ts';
import { matchWildcard } from '../../values/text/wildcard.ts';
import type { Objections } from '../framework/host.ts';
import { servedBy } from '../webhooks/rules.ts';
import { type ClusterSettings, hidesFrom } from './settings.ts';

/** Warns of a rule that the filters leave with no request, such as one about Events. Its policy would still be Ready. */
export function checkFilters(policy: Policy, settings: ClusterSettings, discovery: Discovery): Objections {
  const isUnseen = (rule: Rule, target: Target): boolean => {
    const rows = servedBy(discovery, target).filter(({ resource }) => matchWildcard(target.resource, resource));
    return rows.length > 0 && rows.every((row) => hidesFrom(settings, rule, row, policy.namespace));
  };
  const warnings = policy.rules
    .filter((rule) => (policy.admission || rule.work) && !rule.autogen && rule.targets.length > 0)
    .filter((rule) => rule.targets.every((target) => isUnseen(rule, target)))
    .map(({ name, work }) => {
      const subject = `${name ? `rule ${name}` : 'this policy'} is NOT ENFORCED${work ? '' : ' at admission'}`;
      return `${subject}: the server's resourceFilters leave out all that it matches`;
    });
  return { warnings: [...new Set(warnings)] };
}
