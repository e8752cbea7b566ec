import type { Session } from '../../cluster/session.ts';
import { every } from '../../cluster/timing.ts';
import type { WorkQueue } from '../../cluster/work-queue.ts';
import type { Work } from '../../runtime/work.ts';
import type { PolicyEvent } from '../events/event.ts';
import type { Host } from './host.ts';
import { emitFailure, isOutage } from './failures.ts';
import { backgroundIntervalMs } from './interval.ts';
import { measuredQueue, sessionOf } from './queues.ts';
import { rulesOf } from './rules.ts';

const ATTEMPTS_BEFORE_EVENT = 3;
const MAX_ATTEMPTS = 9;

export interface RulePasses {
  readonly phase: Work['type'];
  readonly source: PolicyEvent['source'];
  /** Called at the start of a term. What it gives is called with the key of a rule, which may have gone. */
  readonly lead: (session: Session, queue: WorkQueue) => (key: string) => Promise<void>;
}

/** Has the leader go over each rule of a phase: when its term starts, when the rule changes, and on the interval. */
export function passOverRules(host: Host, { phase, source, lead }: RulePasses): void {
  const intervalMs = backgroundIntervalMs(host);
  let current: WorkQueue | undefined;
  host.onPolicies((set, previous) => {
    const [now, before] = [rulesOf(set, phase), rulesOf(previous, phase)];
    for (const key of new Set([...now.keys(), ...before.keys()])) {
      if (now.get(key)?.policy !== before.get(key)?.policy) current?.add(key);
    }
  });
  host.whileLeader((signal) => {
    const queue = measuredQueue(host, signal, {
      name: `${source}-rules`,
      concurrency: 4,
      maxAttempts: MAX_ATTEMPTS,
      outlasts: isOutage,
      work: (key) => pass(key),
      onFailure: (key, error, attempts) => {
        const rule = rulesOf(host.policies(), phase).get(key);
        if (rule && attempts === ATTEMPTS_BEFORE_EVENT) emitFailure(host, source, rule, error);
      },
    });
    const pass = lead(sessionOf(host, signal), queue);
    const addAll = (): void => {
      for (const key of rulesOf(host.policies(), phase).keys()) queue.add(key);
    };
    current = queue;
    addAll();
    every(intervalMs, signal, addAll);
  });
}
