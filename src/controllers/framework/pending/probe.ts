import { evaluate } from '../../../engine/evaluate.ts';
import { PolicySet } from '../../../engine/policy-set.ts';
import { parentKind } from '../../../engine/request-scope.ts';
import type { AdmissionRequest } from '../../../kube/admission.ts';
import type { Outcome } from '../../../runtime/outcome.ts';
import type { Ports } from '../../../runtime/ports.ts';
import type { Phase } from '../../../runtime/request.ts';
import type { Policy, Rule } from '../../../runtime/rule.ts';
import { EvaluationError } from '../../../values/errors.ts';
import type { PolicyRule } from '../rules.ts';

const MATCHED: Outcome = { status: 'pass', message: '' };

/** The rules that may match a request, and for each whether that is certain. */
export type Matches = Map<Rule, boolean>;

/**
 * Tells which rules of a phase may match, without running them. It makes no call that admission would have to wait
 * for: a precondition that needs one counts as "may".
 */
export class Probe {
  readonly #set: PolicySet;
  readonly #ports: Ports;
  readonly #phases: readonly Phase[];
  readonly #originals = new Map<Rule, PolicyRule>();

  constructor(set: PolicySet, phase: Phase, ports: Ports) {
    const later = (): never => {
      throw new EvaluationError('this lookup is left to the leader');
    };
    const stub = (policy: Policy, rule: Rule): Rule => {
      const copy = { ...rule, run: (): Outcome => MATCHED, properties: undefined };
      this.#originals.set(copy, { policy, rule });
      return copy;
    };
    const policies = set.policies
      .filter((policy) => policy.admission && policy.rules.some((rule) => rule.phase === phase))
      .map((policy) => ({
        ...policy,
        stopAtFirst: false,
        rules: policy.rules.filter((rule) => rule.phase === phase).map((rule) => stub(policy, rule)),
      }));
    this.#set = new PolicySet({ policies, exceptions: [], diagnostics: [], settings: set.settings });
    this.#phases = [phase];
    this.#ports = {
      ...ports,
      getResource: (ref) => (ref.kind === 'Namespace' ? ports.getResource(ref) : later()),
      listResources: later,
      apiCall: later,
      http: later,
      globalContext: later,
      images: new Proxy(ports.images, { get: () => later }),
    };
  }

  /** The rules that are about this kind and operation. Nothing is evaluated. */
  candidates(admission: AdmissionRequest): PolicyRule[] {
    if (this.#set.policies.length === 0) return [];
    const steps = this.#set.planForResource(admission, parentKind(admission, this.#ports)).get(this.#phases[0]!) ?? [];
    return steps.flatMap((step) => step.rules.map(({ rule }) => this.#originals.get(rule)!));
  }

  async matches(admission: AdmissionRequest): Promise<Matches> {
    const { results } = await evaluate(this.#set, { admission, phases: this.#phases }, this.#ports);
    const possible = results.filter(({ outcome }) => outcome.status !== 'skip');
    return new Map(possible.map(({ rule, outcome }) => [this.#originals.get(rule)!.rule, outcome.status === 'pass']));
  }
}
