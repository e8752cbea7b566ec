// What Kyverno can and cannot turn into a native policy.
import type { ClassicException, ClassicPolicy, Match } from '../../policy/types.ts';
import { filtersIn } from '../../rules/classic/match.ts';
import type { Exception, Policy } from '../../runtime/rule.ts';
import { hasWildcard } from '../../values/text/wildcard.ts';

/**
 * Names the feature for which Kyverno would generate no native policy, though its switch is on. Such a policy stays in
 * the webhook until it opts in, so that a change of engine does not move it.
 */
export function whyKyvernoWouldNotGenerate(policy: Policy, exceptions: readonly Exception[]): string | undefined {
  if (policy.language !== 'classic') {
    return policy.rules.some(({ autogen }) => autogen) ? 'autogen for Pod controllers' : undefined;
  }
  const { spec } = policy.document.value as ClassicPolicy;
  const [rule, ...others] = spec.rules ?? [];
  if (!rule || others.length > 0) return 'several rules';
  const overrides = [
    ...(rule.validate?.failureActionOverrides ?? []),
    ...(spec.validationFailureActionOverrides ?? []),
  ];
  if (overrides.length > 1 || overrides[0]?.namespaces?.length) return 'overrides of the action';
  const excepted = exceptions.map(({ document }) => {
    const { conditions, exceptions: named, match } = (document.value as ClassicException).spec;
    if (conditions) return 'an exception with conditions';
    if (named.some(({ ruleNames }) => ruleNames.length > 1)) return 'an exception to several rules';
    return beyondResourceRules(match, 'an exception');
  });
  const blocks = [beyondResourceRules(rule.match, 'match'), beyondResourceRules(rule.exclude ?? {}, 'exclude')];
  return [...blocks, ...excepted].find(Boolean);
}

function beyondResourceRules(block: Match, place: 'match' | 'exclude' | 'an exception'): string | undefined {
  const filters = filtersIn(block);
  const [isMatch, isSole] = [place === 'match', filters.length === 1];
  const reasons = filters.map(({ resources = {}, subjects, roles, clusterRoles }) => {
    const { kinds, name = '', names = [], namespaces = [], annotations = {}, selector, namespaceSelector } = resources;
    if (!isSole && !block.any?.length) return 'several filters under all';
    if ([subjects, roles, clusterRoles].some((list) => list?.length)) return 'users or roles';
    if (Object.keys(annotations).length > 0) return 'annotations';
    if ([name, ...names, ...namespaces].some(hasWildcard)) return 'wildcards';
    if ((selector || namespaceSelector) && !(isMatch && isSole)) return 'selectors';
    return !isMatch && kinds?.length && namespaces.length > 0 ? 'kinds within namespaces' : undefined;
  });
  const reason = reasons.find(Boolean);
  return reason && `${reason} in ${place}`;
}
