// The mutate-existing controller patches stored resources, the rule's targets, when a trigger changes. For example,
// a rule can restart a Deployment when its ConfigMap is edited. Triggers reach it as pending work (framework/pending).
import { LRUCache } from 'lru-cache';
import type { AdmissionRequest } from '../../kube/admission.ts';
import { once } from '../../values/once.ts';
import { emitFailure, isOutage, RuleFailure } from '../framework/failures.ts';
import type { Host } from '../framework/host.ts';
import { startPending } from '../framework/pending/start.ts';
import { recordConfirmed } from '../framework/pending/store.ts';
import type { Job, Steps, Task } from '../framework/pending/task.ts';
import { KeyedLock } from '../framework/queues.ts';
import { reconcileRules } from '../framework/reconcile-rules.ts';
import { checkRights, missingRights, neededRights } from '../framework/rights.ts';
import { ruleKey, rulesOf } from '../framework/rules.ts';
import { walkTargets } from '../framework/walk.ts';
import { mutateTargets } from './apply.ts';

const MAX_UNFINISHED_TASKS = 10_000;

export async function startMutateExisting(host: Host): Promise<void> {
  checkRights(host, 'mutateExisting');

  // A retry skips the targets that an earlier attempt wrote, so that a patch which appends is applied once.
  // A record saves those of its own attempts. This holds those of a pass, which has no record until it fails.
  const written = new LRUCache<string, Set<string>>({ max: MAX_UNFINISHED_TASKS });
  const mutate = async (task: Job<'mutateExisting'>, saved?: Steps): Promise<void> => {
    const key = `${task.admission.uid} ${task.trigger.metadata?.uid} ${ruleKey(task)}`;
    // Each pass starts afresh. A target that the last one wrote may have drifted, or the policy may have changed.
    if (!saved) written.set(key, new Set());
    const known = written.get(key);
    await mutateTargets(host, task, {
      has: (target) => known?.has(target) === true || saved?.has(target) === true,
      add: (target) => (saved ?? known)?.add(target),
    });
    written.delete(key);
  };

  await startPending(
    host,
    'mutateExisting',
    () => (task, done) => mutate({ ...task, admission: asAdmitted(task) }, done),
  );

  // Triggers often share targets, so one at a time keeps them from conflicting with each other.
  const lock = new KeyedLock();
  reconcileRules(host, 'mutateExisting', (session) => async (key) => {
    const owner = rulesOf(host.policies(), 'mutateExisting').get(key);
    if (!owner?.work.onPolicyUpdate) return;
    const lacksRights = once(async () => {
      const { server } = neededRights(owner.policy, host.cluster.discovery.current, 'mutateExisting');
      return (await missingRights(host, server)).length > 0;
    });
    await walkTargets(host, session, owner, async (admission, trigger) => {
      try {
        await lock.run(key, () => mutate({ ...owner, admission, trigger }));
      } catch (error) {
        if (isOutage(error)) throw error;
        // Many stored triggers have no target, which is an error of the rule. The next pass tries them again.
        if (error instanceof RuleFailure && !(await lacksRights()))
          return emitFailure(host, 'mutate', owner, error, trigger);
        // The trigger is retried on its own. To throw would have the whole pass made again, and every patch with it.
        await recordConfirmed(host, owner, admission);
      }
    });
  });
}

/** The rule sees the resourceVersion that admission saw. Policies stamp it on a workload to restart it. */
function asAdmitted({ work, admission, supersedes }: Task<'mutateExisting'>): AdmissionRequest {
  const { object } = admission;
  if (work.subject !== 'trigger' || !object || !supersedes) return admission;
  return { ...admission, object: { ...object, metadata: { ...object.metadata, resourceVersion: supersedes } } };
}
