import type { Resource } from '../../../kube/resource.ts';
import type { Outcome } from '../../../runtime/outcome.ts';
import type { Rule, Scope } from '../../../runtime/rule.ts';
import { deepEqual } from '../../../values/json.ts';
import { onEachPod } from '../../pod-templates.ts';
import { ScopeView } from '../../scope-view.ts';
import { evaluationError, faultOf } from '../faults.ts';
import { type Mutating, NOT_APPLICABLE } from './existing.ts';
import { PatchMismatch } from './mutations.ts';

const LEFT_TO_PODS: Outcome = {
  status: 'skip',
  message: 'the JSON Patch is left to the Pods, since it cannot be applied to both them and their template',
};

/**
 * Runs a MutatingPolicy about Pods on the templates of a workload. The Pods go through the policy again, so a JSON Patch
 * changes a template only if a second run would change nothing more. Otherwise a sidecar would be appended twice.
 */
export function mutateTemplates(
  { expressions, applies, mutate }: Mutating,
  { isCustom, hasJsonPatch }: { isCustom: boolean; hasJsonPatch: boolean },
): Rule['run'] {
  const isSettled = (pod: Scope, patched: Resource): boolean => {
    const again = expressions.start(new ScopeView(pod, { ...pod.admission, object: patched }));
    try {
      return !applies(again) || deepEqual(mutate(again).patched, patched);
    } catch (error) {
      faultOf(error);
      return false;
    }
  };
  return onEachPod((pod, workload) => {
    try {
      if (!applies(expressions.start(isCustom ? pod : withKindOf(workload, pod)))) return NOT_APPLICABLE;
      const outcome = mutate(expressions.start(pod));
      const { patched = pod.resource } = outcome;
      return !hasJsonPatch || patched === pod.resource || isSettled(pod, patched) ? outcome : LEFT_TO_PODS;
    } catch (error) {
      // A Pod has lists and labels that its template lacks, such as the service account's volume.
      return error instanceof PatchMismatch ? LEFT_TO_PODS : evaluationError(error, 'evaluation');
    }
  });
}

/** The API server evaluates match conditions too, where `object.kind` is the workload's. They must agree here. */
function withKindOf({ admission, resource: { apiVersion = '', kind = '' } }: Scope, pod: Scope): Scope {
  const { object, oldObject } = pod.admission;
  return new ScopeView(pod, {
    ...admission,
    object: object && { ...object, apiVersion, kind },
    oldObject: oldObject && { ...oldObject, apiVersion, kind },
  });
}
