import type { Evaluation, PolicyRule, Result } from '../engine/evaluation.ts';
import type { Policy, Target } from '../runtime/rule.ts';
import { groupBy } from '../values/group-by.ts';
import type { Place } from './logic/types.ts';
import { failuresIn, type Policies } from './policies.ts';
import { type Example, judgeExample } from './requests/example.ts';
import type { ServedKinds } from './requests/served-kinds.ts';

/** A rule as its author wrote it, together with what autogen and bindings make of it. */
export class WrittenRule {
  readonly policies: Policies;
  readonly policy: Policy;
  /** This is empty for a policy whose results name no rule. */
  readonly name: string;
  readonly place: Place;
  readonly targets: Target[];
  readonly #variants: readonly PolicyRule[];

  constructor(policies: Policies, variants: readonly PolicyRule[]) {
    const { policy, rule } = variants[0] as PolicyRule;
    this.policies = policies;
    this.policy = policy;
    this.name = policy.language === 'classic' ? rule.name : '';
    this.place = { document: policy.document, path: rule.path };
    this.targets = variants.flatMap((variant) => variant.rule.targets);
    this.#variants = variants;
  }

  readonly includes = ({ rule }: PolicyRule): boolean => this.#variants.some((variant) => variant.rule === rule);

  /** What the real engine says. It gives undefined if the example lacks the answer to a lookup. */
  judge(
    example: Example,
    catalog: ServedKinds,
  ): { results: Result[]; failures: Result[]; traces: Evaluation['traces'] } | undefined {
    const evaluation = judgeExample(this.policies.set, example, catalog, (policy) => policy === this.policy);
    return (
      evaluation && {
        results: evaluation.results.filter(this.includes),
        failures: failuresIn(evaluation).filter(this.includes),
        traces: evaluation.traces,
      }
    );
  }
}

export function writtenRules(policies: Policies): WrittenRule[] {
  const groups = groupBy(
    policies.rules,
    ({ policy, rule }) => `${policies.set.policies.indexOf(policy)} ${rule.path.join()}`,
  );
  return Array.from(groups.values(), (variants) => new WrittenRule(policies, variants));
}

/** Gives `policy/rule`, or only the policy if the rule has no name of its own. */
export function labelOf(policy: string, rule: string): string {
  return rule && rule !== policy ? `${policy}/${rule}` : policy;
}
