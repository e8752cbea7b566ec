import type { Resource } from '../kube/resource.ts';
import type { Outcome } from '../runtime/outcome.ts';
import type { Actions, Policy, Rule } from '../runtime/rule.ts';
import type { TraceEvent } from '../runtime/trace.ts';

/** A rule together with the policy that holds it. */
export interface PolicyRule {
  readonly policy: Policy;
  readonly rule: Rule;
}

export interface Result extends PolicyRule {
  readonly outcome: Outcome;
  /** What this result does to an admission: a failure by the rule's action, an error by the failure policy. */
  readonly actions: Actions;
  readonly milliseconds: number;
}

/** The steps of one rule, whether or not it matched. */
export interface RuleTrace extends PolicyRule {
  readonly events: readonly TraceEvent[];
}

export interface Evaluation {
  /** The results are in the order of the phases, then of the policies and their rules. */
  readonly results: readonly Result[];
  /** The object or payload after every mutation. It is the very one that was given if nothing changed it. */
  readonly patched: Resource | undefined;
  /** Names the policies that could not take part, because what they match cannot be read. */
  readonly warnings?: readonly string[] | undefined;
  /** The results of the rules that the host did not wait for. See `Request.waitForAudit`. */
  readonly late?: Promise<readonly Result[]> | undefined;
  /** This is empty unless the set was compiled with tracing. */
  readonly traces: readonly RuleTrace[];
}
