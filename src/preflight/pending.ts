import { isKyvernosPendingWork } from '../controllers/handover/update-requests.ts';
import { groupBy } from '../values/group-by.ts';
import { valueAt } from '../values/json.ts';
import { someOf } from '../values/text/some-of.ts';
import { type Hazard, type Inspection, listServed } from './inspection.ts';

/** Work that has piled up shows that something is wrong under Kyverno, and Thyra would inherit it. */
export async function checkPendingWork({ cluster, kyverno: { namespace } }: Inspection): Promise<Hazard[]> {
  const requests = await listServed(cluster, {
    group: 'kyverno.io',
    version: 'v2',
    resource: 'updaterequests',
    namespace,
  });
  const byPolicy = groupBy(requests.filter(isKyvernosPendingWork), (request) =>
    String(valueAt(request, ['spec', 'policy'])),
  );
  return [...byPolicy].map(([policy, pending]) => ({
    check: 'pending',
    subject: `UpdateRequest/${policy}`,
    problem: `Kyverno has not finished ${someOf(pending.map(({ metadata }) => metadata?.name ?? ''))}, for the policy ${policy}.`,
    remedy: `Wait for it, or read why it is stuck with \`kubectl describe ur -n ${namespace}\`. If you pass it to --accept, Thyra carries it out at the hand-over.`,
  }));
}
