import { scanTypes } from '../../cluster/scan-types.ts';
import type { Session } from '../../cluster/session.ts';
import type { WorkQueue } from '../../cluster/work-queue.ts';
import { messageOf } from '../../values/errors.ts';
import { parseSchedule } from '../../values/time/schedule.ts';
import type { Policy } from '../../runtime/rule.ts';
import { referenceTo } from '../events/event.ts';
import type { Host, Objections } from '../framework/host.ts';
import { timestamp } from '../status/conditions.ts';
import { missingRights } from '../framework/access.ts';
import { emitFailure, isOutage } from '../framework/failures.ts';
import { passOverRules } from '../framework/rule-passes.ts';
import { objectAt, specOf } from '../framework/policy-text.ts';
import { type PolicyRule, rulesOf } from '../framework/rules.ts';
import { cleanupUser } from './deleter.ts';
import { sweep } from './sweep.ts';
import { TtlController } from './ttl.ts';

const MAX_WAIT_MS = 3_600_000;

export function startCleanup(host: Host): void {
  host.checkPolicies(({ policy }) => check(host, policy));
  host.whileLeader((signal) => new TtlController(host, signal).start());
  passOverRules(host, {
    phase: 'cleanup',
    source: 'cleanup',
    lead: (session, queue) => scheduler(host, session, queue),
  });
}

/** Runs a policy that is due, and queues it for its next time. Runs that were missed count as one. */
function scheduler(host: Host, session: Session, queue: WorkQueue): (key: string) => Promise<void> {
  const lastRuns = new WeakMap<Policy, number>();
  return async (key) => {
    const owner = rulesOf(host.policies(), 'cleanup').get(key);
    if (!owner) return;
    const { policy } = owner;
    const nextAfter = parseSchedule(String(specOf(policy).schedule));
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

async function check(host: Host, policy: Policy): Promise<Objections> {
  const targets = policy.rules.filter((rule) => rule.phase === 'cleanup').flatMap((rule) => rule.targets);
  if (targets.length === 0) return {};
  try {
    parseSchedule(String(specOf(policy).schedule));
  } catch (error) {
    return { errors: [`spec.schedule: ${messageOf(error)}`] };
  }
  const needs = scanTypes(host.cluster.discovery.current, targets)
    .filter((type) => type.verbs.includes('delete') && (type.namespaced || !policy.namespace))
    .map((type) => ({ type, verbs: ['list', 'delete'], namespace: policy.namespace }));
  const missing = await missingRights(host, needs, cleanupUser(host));
  // Kyverno accepts a DeletingPolicy ahead of its RBAC, and manifests are applied in that order.
  return policy.language === 'classic' ? { errors: missing } : { warnings: missing };
}
