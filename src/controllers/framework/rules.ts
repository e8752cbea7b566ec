import type { PolicyRule } from '../../engine/evaluation.ts';
import type { PolicySet } from '../../engine/policy-set.ts';
import { KINDS } from '../../policy/kinds.ts';
import { ReadCollector, type Reads } from '../../runtime/reads.ts';
import type { PolicyIdentity } from '../../runtime/request.ts';
import type { Work } from '../../runtime/work.ts';
import type { Host } from './host.ts';
import { compileInSlices } from '../compile-in-slices.ts';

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

/** The `policyKey` within a `ruleKey`. */
export function policyKeyOf(key: string): string {
  return key.split('/', 3).join('/');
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

function index(set: PolicySet, type: Work['type']): Map<string, WorkRule> {
  const rules = new Map<string, WorkRule>();
  for (const policy of set.policiesWithWork) {
    for (const rule of policy.rules) {
      if (rule.work?.type !== type) continue;
      const key = ruleKey({ policy, rule });
      const twin = rules.get(key)?.rule;
      const reads = new ReadCollector();
      for (const each of [rule, ...set.exceptionsOf(policy, rule)]) {
        reads.add(each.reads);
      }
      const joined = twin ? { ...twin, targets: [...twin.targets, ...rule.targets] } : rule;
      rules.set(key, { policy, rule: joined, work: rule.work, reads });
    }
  }
  return rules;
}

/** The keys of the rules that were added, changed or removed. */
export function changedRules(set: PolicySet, previous: PolicySet, type: Work['type']): string[] {
  const [now, before] = [rulesOf(set, type), rulesOf(previous, type)];
  return [...new Set([...now.keys(), ...before.keys()])].filter(
    (key) => now.get(key)?.policy !== before.get(key)?.policy,
  );
}

/**
 * Asks the cluster whether a rule is gone for good. One that is missing from `rulesOf` may only be broken, or be newer
 * than this replica's policies. An empty name stands for any rule of the type.
 */
export async function isRuleRemoved(
  { cluster }: Host,
  policy: string,
  type: Work['type'],
  name: string,
): Promise<boolean> {
  const [kind = '', namespace, policyName = ''] = policy.split('/');
  const definition = KINDS.find((each) => each.kind === kind && each.role === 'policy');
  const apiVersion = `${definition?.group}/${definition?.storageVersion}`;
  const value = definition && (await cluster.read({ apiVersion, kind, namespace, name: policyName }));
  if (!value) return true;
  const [stored] = (await compileInSlices([{ value }])).policies;
  return stored?.rules.every((rule) => (name && rule.name !== name) || (rule.phase !== type && !rule.broken)) ?? false;
}
