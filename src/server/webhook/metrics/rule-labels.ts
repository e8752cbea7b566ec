import type { Phase } from '../../../runtime/request.ts';
import type { Policy, Rule } from '../../../runtime/rule.ts';
import type { MetricLabels } from './exposition.ts';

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

export function policyLabels(policy: Policy): MetricLabels {
  return {
    policy_name: policy.name,
    policy_namespace: policy.namespace ?? '-',
    policy_type: policy.namespace ? 'namespaced' : 'cluster',
    policy_background_mode: String(policy.background),
    policy_validation_mode: validationMode(policy),
  };
}

export function ruleLabels(rule: Rule): MetricLabels {
  return { rule_name: rule.name, rule_type: RULE_TYPES[rule.phase] };
}

/** Kyverno spells the mode of a CEL kind as its `validationActions` do, and that of a classic policy in lower case. */
function validationMode(policy: Policy): string {
  const isCelKind = celFamilyOf(policy) !== undefined;
  const judges = ({ phase }: Rule): boolean => phase === 'validate' || (isCelKind && phase === 'verifyImages');
  const denies = policy.rules.some((rule) => judges(rule) && !rule.audits);
  if (isCelKind) return denies ? 'Deny' : 'Audit';
  return denies ? 'enforce' : 'audit';
}
