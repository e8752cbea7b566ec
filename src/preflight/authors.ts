import { CONFIG_MAPS } from '../cluster/core-types.ts';
import { approvalCommand, approvalsIn, type Standing, standingOf } from '../controllers/authors/approvals.ts';
import { needsApproval, usesPullSecrets } from '../rules/hold.ts';
import type { Policy } from '../runtime/rule.ts';
import { listServed, nameOf, type Hazard, type Inspection } from './inspection.ts';

/** The namespaced policies that Thyra would hold or limit, since Kyverno does not check their authors' rights. */
export async function checkApprovals({ cluster, kyverno: { namespace }, set }: Inspection): Promise<Hazard[]> {
  const home = { name: 'thyra', namespace };
  const approvals = (await listServed(cluster, { ...CONFIG_MAPS, namespace })).flatMap((map) => approvalsIn(map, home));
  return set.policies.flatMap((policy): Hazard[] => {
    const { value } = policy.document;
    const problem = policy.namespace && problemOf(policy, standingOf(value, approvals));
    const remedy = `Review it, and then run: ${approvalCommand(value, home)}`;
    return problem ? [{ check: 'authors', subject: nameOf(value), problem, remedy }] : [];
  });
}

function problemOf(policy: Policy, { isApproved, coversPullSecrets }: Standing): string | undefined {
  if (needsApproval(policy) && !isApproved)
    return 'Nothing shows that its author holds the rights that it uses, so the rules that use them will be errors.';
  if (usesPullSecrets(policy) && !coversPullSecrets)
    return "Nothing shows that its author may read Secrets, so an image that needs a resource's imagePullSecrets will fail.";
  return undefined;
}
