// A synchronized rule adopts the resources that Kyverno, or a rule that it replaces, generated for the same trigger.
// They are updated in place and signed, and never deleted or made again.
import type { Session } from '../../cluster/session.ts';
import type { Discovery } from '../../kube/discovery.ts';
import type { Resource } from '../../kube/resource.ts';
import { GenerateLabel } from '../../rules/classic/generate/labels.ts';
import { servedType } from '../framework/rights.ts';
import type { WorkRule } from '../framework/rules.ts';

/** Whether a stored resource, which the rule would generate for this trigger, says that it was made for them. */
export function isAdoptable(
  owner: Pick<WorkRule<'generate'>, 'policy' | 'work'>,
  trigger: Resource,
  stored: Resource | undefined,
): boolean {
  const labels = stored?.metadata?.labels ?? {};
  return (
    policyNames(owner).includes(labels[GenerateLabel.policyName] ?? '') &&
    labels[GenerateLabel.triggerUid] === trigger.metadata?.uid
  );
}

/**
 * The UIDs of the triggers that have something to adopt, going by labels alone. It serves where the rule gives an
 * error, and so cannot say what it would generate. Undefined if the rule's types are not known until it runs.
 */
export async function triggersToAdopt(
  { api, signal }: Session,
  owner: WorkRule<'generate'>,
  discovery: Discovery,
): Promise<Set<string> | undefined> {
  const uids = new Set<string>();
  const labelSelector = `${GenerateLabel.policyName} in (${policyNames(owner)
    .filter((name) => name.length < 64)
    .join(',')})`;
  for (const type of new Set(owner.work.writes.map((right) => servedType(right, discovery)))) {
    if (!type) return undefined;
    for await (const { items } of api.pages({ ...type, labelSelector, metadataOnly: true }, signal, true)) {
      for (const { metadata } of items) uids.add(metadata?.labels?.[GenerateLabel.triggerUid] ?? '');
    }
  }
  return uids;
}

function policyNames({ policy, work }: Pick<WorkRule<'generate'>, 'policy' | 'work'>): string[] {
  return work.replaces ? [policy.name, work.replaces.policy.name] : [policy.name];
}
