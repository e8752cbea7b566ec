import { kindOf, type Resource } from '../../../kube/resource.ts';
import type { PolicyIdentity } from '../../../runtime/request.ts';

/** These are Kyverno's labels, so that what it generated can be adopted. Anyone can write them, so they prove nothing. */
export const GenerateLabel = {
  managedBy: 'app.kubernetes.io/managed-by',
  policyName: 'generate.kyverno.io/policy-name',
  policyNamespace: 'generate.kyverno.io/policy-namespace',
  ruleName: 'generate.kyverno.io/rule-name',
  triggerGroup: 'generate.kyverno.io/trigger-group',
  triggerVersion: 'generate.kyverno.io/trigger-version',
  triggerKind: 'generate.kyverno.io/trigger-kind',
  triggerNamespace: 'generate.kyverno.io/trigger-namespace',
  triggerUid: 'generate.kyverno.io/trigger-uid',
  sourceGroup: 'generate.kyverno.io/source-group',
  sourceVersion: 'generate.kyverno.io/source-version',
  sourceKind: 'generate.kyverno.io/source-kind',
  sourceNamespace: 'generate.kyverno.io/source-namespace',
  sourceUid: 'generate.kyverno.io/source-uid',
} as const;

export function originLabels(policy: PolicyIdentity, rule: string, trigger: Resource): Record<string, string> {
  const { group, version, kind } = kindOf(trigger);
  return {
    [GenerateLabel.managedBy]: 'kyverno',
    [GenerateLabel.policyName]: policy.name,
    [GenerateLabel.policyNamespace]: policy.namespace ?? '',
    [GenerateLabel.ruleName]: rule,
    [GenerateLabel.triggerGroup]: group,
    [GenerateLabel.triggerVersion]: version,
    [GenerateLabel.triggerKind]: kind,
    [GenerateLabel.triggerNamespace]: trigger.metadata?.namespace ?? '',
    [GenerateLabel.triggerUid]: trigger.metadata?.uid ?? '',
  };
}

export function sourceLabels(source: Resource): Record<string, string> {
  const { group, version, kind } = kindOf(source);
  return {
    [GenerateLabel.sourceGroup]: group,
    [GenerateLabel.sourceVersion]: version,
    [GenerateLabel.sourceKind]: kind,
    [GenerateLabel.sourceNamespace]: source.metadata?.namespace ?? '',
    [GenerateLabel.sourceUid]: source.metadata?.uid ?? '',
  };
}

export function withLabels(resource: Resource, labels: Record<string, string>): Resource {
  return { ...resource, metadata: { ...resource.metadata, labels: { ...resource.metadata?.labels, ...labels } } };
}

export function withoutControllerLabels(resource: Resource): Resource {
  const { labels, ...metadata } = resource.metadata ?? {};
  const kept = Object.entries(labels ?? {}).filter(
    ([key, value]) =>
      !key.startsWith('generate.kyverno.io/') && !(key === GenerateLabel.managedBy && value === 'kyverno'),
  );
  return { ...resource, metadata: kept.length > 0 ? { ...metadata, labels: Object.fromEntries(kept) } : metadata };
}
