import type { AdmissionRequest } from '../kube/admission.ts';
import type { Json, JsonObject } from '../values/json.ts';
import type { TraceEvent } from './trace.ts';

/**
 * The stages of an evaluation, in the order in which they run. `mutate` and `verifyImages` change the resource,
 * `validate` judges it, and the rest compute work for a controller to carry out.
 */
export const PHASES = ['mutate', 'verifyImages', 'validate', 'generate', 'mutateExisting', 'cleanup'] as const;

export type Phase = (typeof PHASES)[number];

export interface Request {
  readonly admission: AdmissionRequest;
  /** Only these phases run. By default, all do. */
  readonly phases?: readonly Phase[];
  /** Policies with `admission: false` sit out an admission, and those with `background: false` a background scan. */
  readonly trigger?: 'admission' | 'background';
  /** A payload is any JSON. Policies in a payload mode see only this, and other policies do not see it. */
  readonly payload?: { readonly mode: 'JSON' | 'HTTP' | 'Envoy'; readonly value: Json };
  /**
   * Variables that stand in for a classic rule's own, as from a values file. A key may be a dotted path, such as
   * `request.operation` or `settings.data.env`. A context entry whose name is given here is not looked up.
   */
  readonly values?: (policy: string, rule: string) => JsonObject | undefined;
  /** Lists the rules that changed the resource in its `policies.kyverno.io/last-applied-patches` annotation. */
  readonly recordMutations?: boolean;
  /**
   * In a traced set, this gets each rule's list of steps before the first is added, so that a host can tell which step
   * reads what. The steps then show no values, since showing one reads it.
   */
  readonly watchSteps?: ((steps: readonly TraceEvent[]) => void) | undefined;
  /**
   * Resolves when the host stops waiting for the lookup of a rule that cannot deny. Such a rule then finishes after
   * the evaluation, in its `late` results. `isVisible` says that it could add a warning or an annotation to the answer.
   */
  readonly waitForAudit?: ((isVisible: boolean) => Promise<unknown>) | undefined;
  /**
   * With a scheduler, `evaluate` may then give up, by throwing Overloaded or Outgrown. Without this, a policy for which
   * the host has no room is an error.
   */
  readonly mayGiveUp?: boolean;
  /** Says that a rule outside this evaluation may have written Secret data into the object. */
  readonly holdsSecretData?: boolean;
  /** Narrows the run to some rules. */
  readonly only?: (policy: PolicyIdentity, rule: string) => boolean;
}

export interface PolicyIdentity {
  readonly kind: string;
  readonly name: string;
  readonly namespace?: string | undefined;
}
