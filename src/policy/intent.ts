import { kindOf, type Resource } from '../kube/resource.ts';
import { findKindDefinition, KINDS } from './kinds.ts';

/**
 * Whether a manifest is meant as a policy, an exception or a binding. One whose kind or group is misspelt counts, so
 * that `compile` reports it and it is not passed over.
 */
export function isMeantAsPolicy(value: Resource): boolean {
  const type = kindOf(value);
  const role = findKindDefinition(type)?.role;
  if (role) return role === 'policy' || role === 'exception' || role === 'binding';
  if (/^(?:policies\.)?kyverno\.io$/.test(type.group)) return !/Reports?$|Request$/.test(type.kind);
  const rules = (value.spec as Resource | null | undefined)?.rules;
  if (type.kind === 'Policy' || type.kind === 'ClusterPolicy') return Array.isArray(rules);
  return type.kind !== 'PolicyException' && KINDS.some(({ kind, role }) => kind === type.kind && role === 'policy');
}

export function isException(value: Resource): boolean {
  return findKindDefinition(kindOf(value))?.role === 'exception';
}

/** What policies may bring along. Other manifests beside them, such as those of their tests, are skipped. */
export function supportsPolicies({ kind }: Resource): boolean {
  return kind === 'CustomResourceDefinition' || kind === 'GlobalContextEntry';
}
