// A namespaced policy runs with the server's rights, so it is accepted only from an author who holds them too
// (check.ts). Kubernetes does not record who wrote an object, so the server remembers each check (approvals.ts).
import { pause } from '../../cluster/timing.ts';
import { isHeld, needsApproval } from '../../rules/hold.ts';
import type { Host } from '../framework/host.ts';
import type { Replicas } from '../replicas/replicas.ts';
import type { Approvals } from './approvals.ts';
import { checkAuthor } from './check.ts';

const MAX_SPREAD_MILLISECONDS = 2000;

export function checkAuthors(host: Host, approvals: Approvals, replicas: Replicas): void {
  host.checkPolicies(async (candidate) => {
    const { policy, admission } = candidate;
    const objections = await checkAuthor(host, candidate);
    if (!objections || objections.errors?.length || admission.dryRun || !needsApproval(policy)) return objections ?? {};
    const version = await approvals.record(policy);
    // A replica that saw the policy before its approval would hold it for a moment.
    if (version) await Promise.race([replicas.untilApproved(version), pause(MAX_SPREAD_MILLISECONDS, host.signal)]);
    return objections;
  });
  host.checkReadiness(async (policy) => {
    if (!isHeld(policy)) return [];
    return [
      'this version was stored with no check of its author, so its rules that use rights wait. ' +
        `An administrator who has reviewed it can approve it with: ${approvals.commandFor(policy)}`,
    ];
  });
}
