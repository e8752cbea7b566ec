import { evaluate } from '../../engine/evaluate.ts';
import type { Result } from '../../engine/evaluation.ts';
import type { PolicySet } from '../../engine/policy-set.ts';
import type { AdmissionRequest } from '../../kube/admission.ts';
import type { Ports } from '../../runtime/ports.ts';
import type { Phase, PolicyIdentity } from '../../runtime/request.ts';
import type { Policy, Rule } from '../../runtime/rule.ts';
import { isObject, type Json, type JsonObject, valueAt } from '../../values/json.ts';
import type { Host } from '../host.ts';
import { perHost } from './per-host.ts';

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

/** Calls `changed` for each rule of a phase now, and then for each that comes, goes or changes. */
export function followRules(host: Host, phase: Phase, changed: (key: string) => void): void {
  for (const key of rulesOf(host.policies(), phase).keys()) changed(key);
  host.onPolicies((set, previous) => {
    const [now, before] = [rulesOf(set, phase), rulesOf(previous, phase)];
    for (const key of new Set([...now.keys(), ...before.keys()])) {
      if (now.get(key)?.policy !== before.get(key)?.policy) changed(key);
    }
  });
}

export function specOf({ document }: Policy): JsonObject {
  return objectAt(document.value, 'spec');
}

/** A classic rule as it is written. */
export function textOf({ policy, rule }: PolicyRule): JsonObject {
  return objectAt(policy.document.value, ...rule.path.slice(0, 3));
}

export function objectAt(root: Json | undefined, ...path: (string | number)[]): JsonObject {
  const value = valueAt(root, path);
  return isObject(value) ? value : {};
}

export function objectsAt(root: Json | undefined, ...path: string[]): JsonObject[] {
  const value = valueAt(root, path);
  return Array.isArray(value) ? value.filter(isObject) : [];
}

/** Runs one rule, or all of a policy's rules of that phase where only the first that applies counts. */
export async function runRule(
  host: Host,
  { policy, rule }: PolicyRule,
  admission: AdmissionRequest,
  trigger?: 'background',
): Promise<Result[]> {
  const key = policyKey(policy);
  const only = (other: PolicyIdentity, name: string): boolean =>
    (name === rule.name || policy.stopAtFirst === true) && policyKey(other) === key;
  const { results } = await evaluate(
    host.policies(),
    { admission, phases: [rule.phase], only, trigger },
    freshPorts(host),
  );
  return results.filter((result) => result.rule.name === rule.name);
}

// What is copied or changed must not come from a cache, which may trail the event that caused the work.
const freshPorts = perHost(({ ports, cluster }): Ports => ({
  ...ports,
  getResource: (ref) => (ref.kind === 'Namespace' ? ports.getResource(ref) : cluster.read(ref)),
}));
