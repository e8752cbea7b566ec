import type { AdmissionRequest } from '../../../kube/admission.ts';
import type { Resource } from '../../../kube/resource.ts';
import type { WorkRule } from '../rules.ts';
import { isCall, type PendingRequest, type RecordSpec, type TriggeredType } from './record.ts';

/** One rule, one trigger, and the request between them. */
export interface Job<Type extends TriggeredType> extends WorkRule<Type> {
  /** The request, with the trigger as it is stored now. */
  readonly admission: AdmissionRequest;
  readonly trigger: Resource;
}

/** A job for a request that the cluster has confirmed. It may be given more than once. */
export interface Task<Type extends TriggeredType> extends Job<Type> {
  /** The trigger's resourceVersion before an update. */
  readonly supersedes: string | undefined;
  /** Whether the rule is to be run. If not, the task only retracts. */
  readonly runs: boolean;
  /** Whether the trigger may have gone, or stopped matching a synchronized rule. */
  readonly retracts: boolean;
  readonly onlyAdopts: boolean;
}

/** The steps of a task that are done. If the task fails they are saved in its record, so the next leader knows them too. */
export type Steps = Pick<Set<string>, 'has'> & { add(step: string): unknown };

/** Carries out a task. One that throws is given again. */
export type Perform<Type extends TriggeredType> = (task: Task<Type>, done: Steps) => Promise<void>;

/** `live` is the stored trigger. With `isConfirmed` false, or the trigger gone, all that is left to do is to retract. */
export function taskOf<Type extends TriggeredType>(
  owner: WorkRule<Type>,
  { apiVersion, kind, ...metadata }: RecordSpec['resource'],
  request: PendingRequest,
  live: Resource | undefined,
  isConfirmed: boolean,
): Task<Type> | undefined {
  const { admission, supersedes, onlyAdopts = false } = request;
  const retracts = request.retracts.includes(owner.rule.name);
  const task = { ...owner, admission, supersedes, onlyAdopts, retracts, runs: request.rules.includes(owner.rule.name) };
  const departed = { apiVersion, kind, metadata };
  if (isConfirmed && isCall(admission)) return { ...task, trigger: admission.object ?? {} };
  if (isConfirmed && admission.operation === 'DELETE') return { ...task, trigger: admission.oldObject ?? departed };
  if (!live) {
    const deletion = { ...admission, operation: 'DELETE' } as const;
    return retracts ? { ...task, admission: deletion, trigger: departed, runs: false } : undefined;
  }
  if (!isConfirmed) return undefined;
  const oldObject = admission.operation === 'UPDATE' ? (admission.oldObject ?? admission.object ?? live) : null;
  return { ...task, admission: { ...admission, object: admission.object ?? live, oldObject }, trigger: live };
}
