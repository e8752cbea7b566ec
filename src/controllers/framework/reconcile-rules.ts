import type { Session } from '../../cluster/session.ts';
import { every } from '../../cluster/timing.ts';
import type { WorkQueue } from '../../cluster/work-queue.ts';
import type { Work } from '../../runtime/work.ts';
import { emitFailure } from './failures.ts';
import { type Host, backgroundIntervalMs } from './host.ts';
import { measuredQueue, sessionOf } from './queues.ts';
import { changedRules, rulesOf } from './rules.ts';

const ATTEMPTS_BEFORE_EVENT = 3;

/**
 * Has the leader reconcile each rule of a type: when its term starts, when the rule changes, and on the interval.
 * `lead` is called at the start of a term. It gives the function that is called with a rule's key. The rule may have
 * gone, and a call that throws is repeated with back-off until it succeeds.
 */
export function reconcileRules(
  host: Host,
  type: Work['type'],
  lead: (session: Session, queue: WorkQueue) => (key: string) => Promise<void>,
): void {
  const source = type === 'mutateExisting' ? 'mutate' : type;
  const intervalMs = backgroundIntervalMs(host);
  let current: WorkQueue | undefined;
  host.onPolicies((set, previous) => {
    for (const key of changedRules(set, previous, type)) current?.add(key);
  });
  host.whileLeader((signal) => {
    const queue = measuredQueue(host, signal, {
      name: `${source}-rules`,
      concurrency: 4,
      work: (key) => reconcile(key),
      onFailure: (key, error, attempts) => {
        const rule = rulesOf(host.policies(), type).get(key);
        if (rule && attempts === ATTEMPTS_BEFORE_EVENT) emitFailure(host, source, rule, error);
      },
    });
    const reconcile = lead(sessionOf(host, signal), queue);
    const addAll = (): void => {
      for (const key of rulesOf(host.policies(), type).keys()) queue.add(key);
    };
    current = queue;
    addAll();
    every(intervalMs, signal, addAll);
  });
}
