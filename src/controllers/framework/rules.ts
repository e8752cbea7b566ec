import type { PolicySet } from '../../engine/policy-set.ts';
import type { Phase, PolicyIdentity } from '../../runtime/request.ts';
import type { Policy, Rule } from '../../runtime/rule.ts';

export interface PolicyRule {
  readonly policy: Policy;
  readonly rule: Rule;
}

export function policyKey({ kind, namespace, name }: PolicyIdentity): string {
  return `${kind}/${namespace ?? ''}/${name}`;
}

export function ruleKey({ policy, rule }: PolicyRule): string {
  return `${policyKey(policy)}/${rule.name}`;
}

const indexes = new WeakMap<PolicySet, Map<Phase, Map<string, PolicyRule>>>();

/** The rules of one phase, by `ruleKey`. Those of a CEL policy share a name, and count as one. */
export function rulesOf(set: PolicySet, phase: Phase): ReadonlyMap<string, PolicyRule> {
  const byPhase = indexes.get(set) ?? new Map<Phase, Map<string, PolicyRule>>();
  let rules = byPhase.get(phase);
  if (!rules) {
    rules = new Map();
    for (const policy of set.policies) {
      for (const rule of policy.rules.filter((each) => each.phase === phase)) {
        const key = ruleKey({ policy, rule });
        const twin = rules.get(key)?.rule;
        rules.set(key, { policy, rule: twin ? { ...twin, targets: [...twin.targets, ...rule.targets] } : rule });
      }
    }
    indexes.set(set, byPhase.set(phase, rules));
  }
  return rules;
}
