// What a rule asks a background controller to do, as data. The compilers fill it in, so that no controller reads a
// policy's text or asks which language it is in.
import type { Json } from '../values/json.ts';
import type { Schedule } from '../values/time/schedule.ts';
import type { ResourceLookup } from './reads.ts';
import type { PolicyIdentity } from './request.ts';

/** Some verbs on some resources. A field is left out where it is only known at run time, and stands for any value. */
export interface Right extends Omit<ResourceLookup, 'verb'> {
  readonly verbs: readonly string[];
  /** For a type that is named without a version. */
  readonly group?: string | undefined;
  /** For a Role or RoleBinding whose content is written out: its `rules` or its `roleRef`. */
  readonly grants?: { readonly rules?: Json; readonly roleRef?: Json } | undefined;
}

interface BaseWork {
  /** Whether the policy is accepted before its rights are granted, as Kyverno accepts it. */
  readonly mayPrecedeRights?: boolean;
}

/** Work that an admitted request causes. The request's resource is its trigger. */
interface TriggeredWork extends BaseWork {
  /** The `requestType` of its UpdateRequests, as Kyverno names it. */
  readonly requestType: string;
  /** Whether a deletion is a trigger. It is only where the rule names that operation. */
  readonly runsOnDelete: boolean;
  /** Whether the server's own writes trigger nothing. */
  readonly skipBackgroundRequests: boolean;
  /** The rights that it needs on what it writes. What it reads is in the rule's `reads`. */
  readonly writes: readonly Right[];
}

export interface GenerateWork extends TriggeredWork {
  readonly type: 'generate';
  readonly synchronize: boolean;
  readonly generateExisting: boolean;
  readonly serverSideApply: boolean;
  /** Whether each trigger applies the resource again, even without `synchronize`. */
  readonly reapplies: boolean;
  /** Which synchronized resources are deleted with the rule. `data` leaves the clones. */
  readonly deletesWithRule: 'nothing' | 'data' | 'all';
  /** Which synchronized resources are deleted when the rule no longer gives them for their trigger. */
  readonly prunes: 'clones' | 'all';
  /**
   * When an update of a trigger deletes its resources: whenever the rule does not apply, or only if the rule did apply
   * to the trigger as it was before.
   */
  readonly retractsWhen: 'doesNotApply' | 'stopsApplying';
  /** The fields that name its targets and sources. When they change, earlier resources are no longer synchronized. */
  readonly destination?: readonly Json[];
  /** The rules that it takes over from, as after a migration. Their resources become its own. */
  readonly replaces?: { readonly policy: PolicyIdentity; readonly rules: readonly string[] } | undefined;
  /** The parts of the rule that an update may not change. `match` is fixed only while the policy synchronizes. */
  readonly immutable?: { readonly rule: Json; readonly match: Json };
}

export interface MutateExistingWork extends TriggeredWork {
  readonly type: 'mutateExisting';
  /** Whether it also runs when the policy changes, and on the interval. */
  readonly onPolicyUpdate: boolean;
  /**
   * What a run is about. A rule about its `trigger` is reported there, and sees it in the version that admission saw.
   * A rule about its `targets` is reported on each of them, and a pass over stored resources treats each as a target.
   */
  readonly subject: 'trigger' | 'targets';
}

/** It needs `list` and `delete` on the rule's targets. */
export interface CleanupWork extends BaseWork {
  readonly type: 'cleanup';
  readonly schedule: Schedule;
  readonly propagationPolicy: string | undefined;
  /** The verb of its Events, in the present and the past tense. */
  readonly wording: readonly [string, string];
}

export type Work = GenerateWork | MutateExistingWork | CleanupWork;

/** The rights that a generate rule needs on one type. A synchronized type is watched in all namespaces. */
export function generateRights(
  { namespace, grants, ...type }: Omit<Right, 'verbs'>,
  { synchronize, serverSideApply }: Pick<GenerateWork, 'synchronize' | 'serverSideApply'>,
): Right[] {
  const verbs = ['get', 'create', ...(synchronize ? ['update', 'delete'] : []), ...(serverSideApply ? ['patch'] : [])];
  return [{ ...type, namespace, grants, verbs }, ...(synchronize ? [{ ...type, verbs: ['list', 'watch'] }] : [])];
}
