// A namespaced policy runs with the server's rights, so it is accepted only from an author who holds them too
// (check.ts). Kubernetes does not record who wrote an object, so the server remembers each check (approvals.ts), and
// the leader repeats it (recheck.ts).
import { every, pause } from '../../cluster/timing.ts';
import { isHeld, needsApproval, usesPullSecrets } from '../../rules/hold.ts';
import { backgroundIntervalMs, type Host } from '../framework/host.ts';
import type { Replicas } from '../replicas/replicas.ts';
import { type Approvals, TAKE_OVER } from './approvals.ts';
import { checkAuthor, describeAccesses } from './check.ts';
import { Rechecker } from './recheck.ts';

const MAX_SPREAD_MILLISECONDS = 2000;
const MAX_ROUND_MILLISECONDS = 30_000;

export function checkAuthors(host: Host, approvals: Approvals, replicas: Replicas): void {
  host.checkPolicies(async (candidate) => {
    const { policy, admission } = candidate;
    const { author, ...objections } = (await checkAuthor(host, candidate)) ?? {};
    if (!author || admission.dryRun || !(needsApproval(policy) || usesPullSecrets(policy))) return objections;
    const version = await approvals.record(policy, author);
    // A replica that saw the policy before its approval would hold it for a moment.
    if (version) await Promise.race([replicas.untilApproved(version), pause(MAX_SPREAD_MILLISECONDS, host.signal)]);
    return objections;
  });
  host.checkReadiness(async (policy) => {
    if (!isHeld(policy)) return [];
    const { user, lost } = approvals.lapsedAuthorOf(policy) ?? {};
    const cause = lost
      ? `its author ${user?.username} can no longer ${describeAccesses([lost])[0]} in namespace ${policy.namespace}, so its rules that use rights wait until that right returns`
      : 'this version was stored with no check of its author, so its rules that use rights wait';
    return [
      `${cause}. Someone who holds its rights can apply it again with a new value of the annotation ${TAKE_OVER}. ` +
        `An administrator who has reviewed it can approve it with: ${approvals.commandFor(policy)}`,
    ];
  });
  host.whileLeader((signal) => {
    const rechecker = new Rechecker({ ...host, signal }, approvals);
    every(Math.min(backgroundIntervalMs(host), MAX_ROUND_MILLISECONDS), signal, () => void rechecker.round());
  });
}
