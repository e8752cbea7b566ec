import type { ActionOverride, ClassicPolicy } from '../../policy/types.ts';
import type { Actions, Rule, Scope } from '../../runtime/rule.ts';
import { compileWildcards } from '../../values/text/wildcard.ts';
import { compileLabels, namespaceLabels, namespaceOf } from './filter.ts';

const ENFORCE: Actions = { deny: true, warn: false };
export const NO_ACTIONS: Actions = { deny: false, warn: false };

/** The most particular setting wins: the rule's overrides, its action, the policy's overrides, and then its action. */
export function compileActions(
  rule: { failureAction?: string; failureActionOverrides?: ActionOverride[] },
  { spec }: ClassicPolicy,
): Pick<Rule, 'actions' | 'audits'> {
  const audit: Actions = { deny: false, warn: spec.emitWarning ?? false };
  const actionsOf = (action: string | undefined): Actions => (action?.toLowerCase() === 'enforce' ? ENFORCE : audit);
  const otherwise = actionsOf(rule.failureAction ?? spec.validationFailureAction);
  const inherited = rule.failureAction ? [] : (spec.validationFailureActionOverrides ?? []);
  const overrides = [...(rule.failureActionOverrides ?? []), ...inherited]
    .filter(({ action }) => action)
    .map((override) => ({ applies: compileOverride(override), actions: actionsOf(override.action) }));
  const audits = !otherwise.deny || overrides.some(({ actions }) => !actions.deny);
  if (overrides.length === 0) return { audits, actions: () => otherwise };
  return { audits, actions: (scope) => overrides.find(({ applies }) => applies(scope))?.actions ?? otherwise };
}

function compileOverride({ namespaces, namespaceSelector }: ActionOverride): (scope: Scope) => boolean {
  const isNamed = namespaces && compileWildcards(namespaces);
  const isSelected = namespaceSelector && compileLabels(namespaceSelector);
  if (!isNamed && !isSelected) return () => false;
  return (scope) => (isNamed?.(namespaceOf(scope)) ?? true) && (isSelected?.(namespaceLabels(scope)) ?? true);
}
