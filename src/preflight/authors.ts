import { CONFIG_MAPS } from '../cluster/core-types.ts';
import { approvalCommand, approvalsIn, isApproved } from '../controllers/authors/approvals.ts';
import { needsApproval } from '../rules/hold.ts';
import { listServed, nameOf, type Hazard, type Inspection } from './inspection.ts';

/** The namespaced policies that Thyra would hold, since Kyverno does not check their authors' rights. */
export async function checkApprovals({ cluster, kyverno: { namespace }, set }: Inspection): Promise<Hazard[]> {
  const home = { name: 'thyra', namespace };
  const approvals = (await listServed(cluster, { ...CONFIG_MAPS, namespace })).flatMap((map) => approvalsIn(map, home));
  return set.policies
    .filter((policy) => needsApproval(policy) && !isApproved(policy.document.value, approvals))
    .map(({ document: { value } }) => ({
      check: 'authors',
      subject: nameOf(value),
      problem:
        'Nothing shows that its author holds the rights that it uses, so the rules that use them will be errors.',
      remedy: `Review it, and then run: ${approvalCommand(value, home)}`,
    }));
}
