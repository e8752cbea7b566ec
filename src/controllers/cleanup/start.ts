// The cleanup controller deletes stored resources: on the schedule of a cleanup policy (sweep.ts), and when a label
// such as `cleanup.kyverno.io/ttl: 2d` runs out (ttl.ts). Only the leader does this.
import type { Session } from '../../cluster/session.ts';
import type { WorkQueue } from '../../cluster/work-queue.ts';
import type { Policy } from '../../runtime/rule.ts';
import { objectAt } from '../../values/json.ts';
import { referenceTo } from '../events/event.ts';
import type { Host } from '../framework/host.ts';
import { timestamp } from '../status/conditions.ts';
import { checkRights } from '../framework/rights.ts';
import { emitFailure, isOutage } from '../framework/failures.ts';
import { reconcileRules } from '../framework/reconcile-rules.ts';
import { type PolicyRule, rulesOf } from '../framework/rules.ts';
import { cleanupUser } from './deleter.ts';
import { sweep } from './sweep.ts';
import { TtlController } from './ttl.ts';

const MAX_WAIT_MS = 3_600_000;

export function startCleanup(host: Host): void {
  checkRights(host, 'cleanup', cleanupUser(host));
  host.whileLeader((signal) => new TtlController(host, signal).start());
  reconcileRules(host, 'cleanup', (session, queue) => scheduler(host, session, queue));
}

/** Runs a policy that is due, and queues it for its next time. Runs that were missed count as one. */
function scheduler(host: Host, session: Session, queue: WorkQueue): (key: string) => Promise<void> {
  const lastRuns = new WeakMap<Policy, number>();
  return async (key) => {
    const owner = rulesOf(host.policies(), 'cleanup').get(key);
    if (!owner) return;
    const { policy } = owner;
    const nextAfter = owner.work.schedule;
    if (!lastRuns.has(policy)) lastRuns.set(policy, await storedLastRun(host, owner));
    if (nextAfter(lastRuns.get(policy)!) <= Date.now()) {
      const started = Date.now();
      await sweep(host, session, owner).catch((error: unknown) => {
        if (isOutage(error)) throw error;
        emitFailure(host, 'cleanup', owner, error);
      });
      lastRuns.set(policy, started);
      host.addStatus(policy, { lastExecutionTime: timestamp(started) });
    }
    queue.add(key, Math.min(nextAfter(lastRuns.get(policy)!) - Date.now() + 1, MAX_WAIT_MS));
  };
}

// The compiled policy is not renewed when its status changes.
async function storedLastRun(host: Host, { policy }: PolicyRule): Promise<number> {
  const stored = await host.cluster.read(referenceTo(policy.document.value));
  const time = objectAt(stored, 'status').lastExecutionTime ?? stored?.metadata?.creationTimestamp;
  return typeof time === 'string' ? Date.parse(time) : Date.now();
}
