import type { ActionOverride, ClassicPolicy } from '../../policy/types.ts';
import type { Actions, Rule, Scope } from '../../runtime/rule.ts';
import { compileWildcards } from '../../values/text/wildcard.ts';
import { compileLabels, namespaceLabels, namespaceOf } from './filter.ts';

const ENFORCE: Actions = { deny: true, warn: false };
export const NO_ACTIONS: Actions = { deny: false, warn: false };

type ActionFields = { failureAction?: string; failureActionOverrides?: ActionOverride[] };

/**
 * Says whether a rule is enforced: by the first override that applies, or else by `enforces`. The most particular
 * setting wins: the rule's overrides, its action, the policy's overrides, and then its action.
 */
export function enforcementOf(
  rule: ActionFields,
  { spec }: ClassicPolicy,
): { enforces: boolean; overrides: (Omit<ActionOverride, 'action'> & { enforces: boolean })[] } {
  const isEnforce = (action: string | undefined): boolean => action?.toLowerCase() === 'enforce';
  const inherited = rule.failureAction ? [] : (spec.validationFailureActionOverrides ?? []);
  const overrides = [...(rule.failureActionOverrides ?? []), ...inherited]
    .filter(({ action, namespaces, namespaceSelector }) => action && (namespaces || namespaceSelector))
    .map(({ action, ...where }) => ({ ...where, enforces: isEnforce(action) }));
  return { enforces: isEnforce(rule.failureAction ?? spec.validationFailureAction), overrides };
}

export function compileActions(rule: ActionFields, policy: ClassicPolicy): Pick<Rule, 'actions' | 'audits'> {
  const audit: Actions = { deny: false, warn: policy.spec.emitWarning ?? false };
  const { enforces, overrides: written } = enforcementOf(rule, policy);
  const otherwise = enforces ? ENFORCE : audit;
  const overrides = written.map((each) => ({
    applies: compileOverride(each),
    actions: each.enforces ? ENFORCE : audit,
  }));
  const audits = !enforces || written.some((each) => !each.enforces);
  if (overrides.length === 0) return { audits, actions: () => otherwise };
  return { audits, actions: (scope) => overrides.find(({ applies }) => applies(scope))?.actions ?? otherwise };
}

function compileOverride({ namespaces, namespaceSelector }: ActionOverride): (scope: Scope) => boolean {
  const isNamed = namespaces && compileWildcards(namespaces);
  const isSelected = namespaceSelector && compileLabels(namespaceSelector);
  return (scope) => (isNamed?.(namespaceOf(scope)) ?? true) && (isSelected?.(namespaceLabels(scope)) ?? true);
}
