import { LRUCache } from 'lru-cache';
import type { AdmissionRequest } from '../../kube/admission.ts';
import type { Policy } from '../../runtime/rule.ts';
import type { Host } from '../framework/host.ts';
import { startPending } from '../framework/pending/start.ts';
import type { Task } from '../framework/pending/work.ts';
import { literal, missingRights, namedType, type Need } from '../framework/access.ts';
import { emitFailure, isOutage } from '../framework/failures.ts';
import { passOverRules } from '../framework/rule-passes.ts';
import { objectAt, objectsAt, specOf, textOf } from '../framework/policy-text.ts';
import { type PolicyRule, ruleKey, rulesOf } from '../framework/rules.ts';
import { walkTargets } from '../framework/walk.ts';
import { mutateTargets } from './apply.ts';

const MAX_REMEMBERED_TASKS = 1000;

export async function startMutateExisting(host: Host): Promise<void> {
  host.checkPolicies(async ({ policy }) => ({ errors: await missingRights(host, needsOf(host, policy)) }));

  await startPending(host, {
    name: 'mutate',
    phase: 'mutateExisting',
    retracts: () => false,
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
      if (!owner || !actsOnExisting(owner)) return;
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
function asAdmitted({ policy, admission, supersedes }: Task): AdmissionRequest {
  const { object } = admission;
  if (policy.language !== 'classic' || !object || !supersedes) return admission;
  return { ...admission, object: { ...object, metadata: { ...object.metadata, resourceVersion: supersedes } } };
}

function actsOnExisting(owner: PolicyRule): boolean {
  if (owner.policy.language !== 'classic') return true;
  const own = objectAt(textOf(owner), 'mutate').mutateExistingOnPolicyUpdate;
  return (own ?? specOf(owner.policy).mutateExistingOnPolicyUpdate) === true;
}

function needsOf(host: Host, policy: Policy): Need[] {
  if (!policy.rules.some((rule) => rule.phase === 'mutateExisting')) return [];
  if (policy.language === 'classic') {
    return objectsAt(specOf(policy), 'rules')
      .flatMap((rule) => objectsAt(rule, 'mutate', 'targets'))
      .flatMap(({ apiVersion, kind, namespace, name }) =>
        namedType(host, apiVersion, kind).map((found) => ({
          ...found,
          verbs: ['get', 'update'],
          namespace: policy.namespace ?? literal(namespace),
          name: literal(name),
        })),
      );
  }
  const { targetMatchConstraints, matchConstraints } = specOf(policy);
  return objectsAt(targetMatchConstraints ?? matchConstraints, 'resourceRules').flatMap(({ apiGroups, resources }) =>
    (apiGroups as string[]).flatMap((group) =>
      (resources as string[]).flatMap((path) => {
        const [resource = '', subresource] = path.split('/');
        const type = host.cluster.discovery.current.findResource({ group, resource });
        const { namespace } = policy;
        // The resource itself is read, and written back through the subresource.
        return type
          ? [
              { type, verbs: ['get'], namespace },
              { type, subresource, verbs: ['update'], namespace },
            ]
          : [];
      }),
    ),
  );
}
