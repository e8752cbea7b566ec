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
  GeneratingPolicy: 'kyverno_generating_policy',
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
    policy_validation_mode: validationMode(policy),
  };
}

export function ruleLabels(rule: Rule): Labels {
  return { rule_name: rule.name, rule_type: RULE_TYPES[rule.phase] };
}

/** Kyverno spells the mode of a CEL kind as its `validationActions` do, and that of a classic policy in lower case. */
function validationMode(policy: Policy): string {
  const read = (...path: (string | number)[]): string =>
    String(valueAt(policy.document.value, path) ?? '').toLowerCase();
  if (policy.kind.includes('Validating'))
    return (read('spec', 'validationActions') || 'deny').includes('deny') ? 'Deny' : 'Audit';
  if (celFamilyOf(policy)) return 'Audit';
  const shared = read('spec', 'validationFailureAction');
  const enforces = policy.rules.some(
    ({ path }) => (read(...path, 'validate', 'failureAction') || shared) === 'enforce',
  );
  return enforces ? 'enforce' : 'audit';
}
