import { hasStatus } from '../../cluster/api-error.ts';
import type { Session } from '../../cluster/session.ts';
import type { AdmissionRequest } from '../../kube/admission.ts';
import type { Resource } from '../../kube/resource.ts';
import { evaluate } from '../../engine/evaluate.ts';
import { messageOf } from '../../values/errors.ts';
import { referenceTo } from '../events/event.ts';
import type { Host } from '../framework/host.ts';
import { RuleFailure } from '../framework/failures.ts';
import type { PolicyRule, WorkRule } from '../framework/rules.ts';
import { walkTargets } from '../framework/walk.ts';
import { cleanupClient, deleteExactly } from './deleter.ts';

const MAX_CONFLICTS = 3;

/** Runs a cleanup policy once. A resource whose conditions give an error stays. */
export function sweep(host: Host, { log, signal }: Session, owner: WorkRule<'cleanup'>): Promise<void> {
  const { policy, work } = owner;
  const api = cleanupClient(host);
  return walkTargets(host, { api, log, signal }, owner, async (admission, listed) => {
    let resource: Resource | undefined = listed;
    for (
      let attempt = 1;
      resource && (await isToBeDeleted(host, owner, { ...admission, object: resource }));
      attempt++
    ) {
      try {
        if (await deleteExactly(host, admission.resource, resource.metadata ?? {}, policy, work.propagationPolicy)) {
          announce(host, owner, resource, undefined);
        }
        return;
      } catch (error) {
        if (!hasStatus(error, 409) || attempt === MAX_CONFLICTS) return announce(host, owner, resource, error);
        resource = await api.get({ ...admission.resource, namespace: admission.namespace, name: admission.name ?? '' });
      }
    }
  });
}

// A policy that is changed or deleted during its run is no longer in the set, and deletes no more.
async function isToBeDeleted(host: Host, { policy }: PolicyRule, admission: AdmissionRequest): Promise<boolean> {
  const request = { admission, phases: ['cleanup'], only: (other: unknown): boolean => other === policy } as const;
  const { results } = await evaluate(host.policies(), request, host.ports);
  const failed = results.find(({ outcome }) => outcome.status === 'error');
  if (failed) throw new RuleFailure(failed.outcome.message);
  return results.some(({ outcome }) => outcome.deletes);
}

function announce(host: Host, { policy, work }: WorkRule<'cleanup'>, resource: Resource, error: unknown): void {
  const related = referenceTo(resource);
  const target = `the target resource ${related.kind}/${related.namespace ?? ''}/${related.name}`;
  const [verb, done] = work.wording;
  const about = { source: 'cleanup', regarding: referenceTo(policy.document.value), related } as const;
  host.emit(
    error === undefined
      ? { ...about, reason: 'PolicyApplied', action: 'Resource Cleaned Up', message: `successfully ${done} ${target}` }
      : {
          ...about,
          reason: 'PolicyError',
          action: 'None',
          message: `failed to ${verb} ${target}: ${messageOf(error)}`,
        },
  );
}
