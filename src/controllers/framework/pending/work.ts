import type { Session } from '../../../cluster/session.ts';
import type { AdmissionRequest } from '../../../kube/admission.ts';
import type { Resource } from '../../../kube/resource.ts';
import type { WorkRule } from '../rules.ts';

export type Triggered = 'generate' | 'mutateExisting';

/** One rule's part in a request that has been stored. */
export interface Task<Type extends Triggered = Triggered> extends WorkRule<Type> {
  /** With the trigger as it is stored now. */
  readonly admission: AdmissionRequest;
  readonly trigger: Resource;
  /** The trigger's resourceVersion before an update. */
  readonly supersedes: string | undefined;
  /** Whether the rule is to be run. If not, the task only retracts. */
  readonly runs: boolean;
  /** Whether the trigger may have stopped matching a synchronized rule. */
  readonly retracts: boolean;
}

/** A kind of work that admission causes and the leader carries out. */
export interface Work<Type extends Triggered = Triggered> {
  readonly name: 'generate' | 'mutate';
  readonly phase: Type;
  /** Called at the start of a term. A task may be given more than once, and is given again if it throws. */
  lead(session: Session): (task: Task<Type>) => Promise<void>;
}
