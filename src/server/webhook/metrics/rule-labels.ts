import type { Phase } from '../../../runtime/request.ts';
import type { Policy, Rule } from '../../../runtime/rule.ts';
import { valueAt } from '../../../values/json.ts';
import type { Labels } from './exposition.ts';

const RULE_TYPES: Record<Phase, string> = {
  mutate: 'mutate',
  verifyImages: 'imageVerify',
  validate: 'validate',
  generate: 'generate',
  mutateExisting: 'mutate',
  cleanup: '-',
};

const CEL_FAMILIES: Record<string, string> = {
  ValidatingPolicy: 'kyverno_validating_policy',
  ImageValidatingPolicy: 'kyverno_image_validating_policy',
  MutatingPolicy: 'kyverno_mutating_policy',
};

/** The stem of the names of the metrics that Kyverno keeps for a CEL kind alone. */
export function celFamilyOf(policy: Policy): string | undefined {
  return CEL_FAMILIES[policy.kind.replace(/^Namespaced/, '')];
}

export function policyLabels(policy: Policy): Labels {
  return {
    policy_name: policy.name,
    policy_namespace: policy.namespace ?? '-',
    policy_type: policy.namespace ? 'namespaced' : 'cluster',
    policy_background_mode: String(policy.background),
    policy_validation_mode: enforces(policy) ? 'enforce' : 'audit',
  };
}

export function ruleLabels(rule: Rule): Labels {
  return { rule_name: rule.name, rule_type: RULE_TYPES[rule.phase] };
}

function enforces({ document, language, rules }: Policy): boolean {
  const read = (...path: (string | number)[]): string => String(valueAt(document.value, path) ?? '').toLowerCase();
  if (language !== 'classic') return (read('spec', 'validationActions') || 'deny').includes('deny');
  const shared = read('spec', 'validationFailureAction');
  return rules.some(({ path }) => (read(...path, 'validate', 'failureAction') || shared) === 'enforce');
}
