import type { Session } from '../../../cluster/session.ts';
import type { AdmissionRequest } from '../../../kube/admission.ts';
import type { Resource } from '../../../kube/resource.ts';
import type { PolicyRule } from '../rules.ts';

/** One rule's part in a request that has been stored. */
export interface Task extends PolicyRule {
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
export interface Work {
  readonly name: 'generate' | 'mutate';
  readonly phase: 'generate' | 'mutateExisting';
  /** Whether the rule's effect is undone when its trigger goes or stops matching. */
  retracts(rule: PolicyRule): boolean;
  /** Called at the start of a term. A task may be given more than once, and is given again if it throws. */
  lead(session: Session): (task: Task) => Promise<void>;
}
