import type { PolicyRule } from '../../engine/match.ts';
import type { PolicySet } from '../../engine/policy-set.ts';
import { ReadCollector, type Reads } from '../../runtime/reads.ts';
import type { PolicyIdentity } from '../../runtime/request.ts';
import type { Work } from '../../runtime/work.ts';

export type { PolicyRule };

/** A rule that compiled, with the work that it asks for. */
export interface WorkRule<Type extends Work['type'] = Work['type']> extends PolicyRule {
  readonly work: Work & { readonly type: Type };
  /** What the rule and the exceptions that name it may read. */
  readonly reads: Reads;
}

export function policyKey({ kind, namespace, name }: PolicyIdentity): string {
  return `${kind}/${namespace ?? ''}/${name}`;
}

export function ruleKey({ policy, rule }: PolicyRule): string {
  return `${policyKey(policy)}/${rule.name}`;
}

const indexes = new WeakMap<PolicySet, Map<string, Map<string, WorkRule>>>();

/** The rules with one type of work, by `ruleKey`. Those of a CEL policy share a name, and count as one. */
export function rulesOf<Type extends Work['type']>(set: PolicySet, type: Type): ReadonlyMap<string, WorkRule<Type>> {
  const byType = indexes.get(set) ?? new Map<string, Map<string, WorkRule>>();
  if (!byType.has(type)) indexes.set(set, byType.set(type, index(set, type)));
  return byType.get(type) as Map<string, WorkRule<Type>>;
}

function index({ policies, exceptions }: PolicySet, type: Work['type']): Map<string, WorkRule> {
  const rules = new Map<string, WorkRule>();
  for (const policy of policies) {
    for (const rule of policy.rules) {
      if (rule.work?.type !== type) continue;
      const key = ruleKey({ policy, rule });
      const twin = rules.get(key)?.rule;
      const reads = new ReadCollector();
      for (const each of [rule, ...exceptions.filter((exception) => exception.names(policy, rule))]) {
        reads.add(each.reads);
      }
      const joined = twin ? { ...twin, targets: [...twin.targets, ...rule.targets] } : rule;
      rules.set(key, { policy, rule: joined, work: rule.work, reads });
    }
  }
  return rules;
}
