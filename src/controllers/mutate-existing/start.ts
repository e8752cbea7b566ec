import { LRUCache } from 'lru-cache';
import type { AdmissionRequest } from '../../kube/admission.ts';
import type { Host } from '../framework/host.ts';
import { startPending } from '../framework/pending/start.ts';
import type { Task } from '../framework/pending/work.ts';
import { missingToWrite } from '../framework/rights.ts';
import { emitFailure, isOutage } from '../framework/failures.ts';
import { passOverRules } from '../framework/rule-passes.ts';
import { ruleKey, rulesOf } from '../framework/rules.ts';
import { walkTargets } from '../framework/walk.ts';
import { mutateTargets } from './apply.ts';

const MAX_REMEMBERED_TASKS = 1000;

export async function startMutateExisting(host: Host): Promise<void> {
  host.checkPolicies(async ({ policy }) => ({ errors: await missingToWrite(host, policy, 'mutateExisting') }));

  await startPending(host, {
    name: 'mutate',
    phase: 'mutateExisting',
    lead: () => {
      const written = new LRUCache<string, Set<string>>({ max: MAX_REMEMBERED_TASKS, memoMethod: () => new Set() });
      return async (task) => {
        const key = `${task.admission.uid} ${ruleKey(task)}`;
        await mutateTargets(host, task, asAdmitted(task), task.trigger, written.memo(key));
        written.delete(key);
      };
    },
  });

  passOverRules(host, {
    phase: 'mutateExisting',
    source: 'mutate',
    lead: (session) => async (key) => {
      const owner = rulesOf(host.policies(), 'mutateExisting').get(key);
      if (!owner?.work.onPolicyUpdate) return;
      // Triggers often share targets, so one at a time keeps them from conflicting with each other.
      let turn = Promise.resolve();
      await walkTargets(host, session, owner, (admission, trigger) => {
        // To throw would have the whole pass made again, and every patch with it.
        const mutate = (): Promise<void> =>
          mutateTargets(host, owner, admission, trigger).catch((error: unknown) => {
            if (isOutage(error)) throw error;
            emitFailure(host, 'mutate', owner, error, trigger);
          });
        return (turn = turn.then(mutate, mutate));
      });
    },
  });
}

/** A classic rule sees the resourceVersion that admission saw. Policies stamp it on a workload to restart it. */
function asAdmitted({ work, admission, supersedes }: Task<'mutateExisting'>): AdmissionRequest {
  const { object } = admission;
  if (work.subject !== 'trigger' || !object || !supersedes) return admission;
  return { ...admission, object: { ...object, metadata: { ...object.metadata, resourceVersion: supersedes } } };
}
