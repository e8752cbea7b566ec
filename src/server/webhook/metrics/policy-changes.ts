import type { Policy } from '../../../runtime/rule.ts';
import { deepEqual } from '../../../values/json.ts';
import type { Exposition, Labels } from './exposition.ts';
import { policyLabels } from './rule-labels.ts';
import { Tally } from './tally.ts';

/** The series of a deleted policy stay, so past this many the oldest is dropped. */
const MAX_SERIES = 30_000;

/** Counts the policies that are created, updated and deleted. As in Kyverno, those found at start count as created. */
export class PolicyChanges {
  #policies = new Map<string, Policy>();
  readonly #series = new Map<string, { labels: Labels; tally: Tally }>();

  follow(policies: readonly Policy[]): void {
    const earlier = this.#policies;
    this.#policies = new Map(policies.map((policy) => [`${policy.kind}/${policy.namespace}/${policy.name}`, policy]));
    for (const [key, policy] of this.#policies) {
      const before = earlier.get(key);
      if (!before) this.#count(policy, 'created');
      else if (before !== policy && !deepEqual(before.document.value.spec, policy.document.value.spec))
        this.#count(policy, 'updated');
    }
    for (const [key, policy] of earlier) if (!this.#policies.has(key)) this.#count(policy, 'deleted');
  }

  expose(text: Exposition): void {
    for (const { labels, tally } of this.#series.values()) {
      text.add('kyverno_policy_changes_total', 'counter', 'Policies created, updated and deleted.', labels, tally);
    }
  }

  #count(policy: Policy, change: string): void {
    const labels = { ...policyLabels(policy), policy_change_type: change };
    const key = Object.values(labels).join('\n');
    const series = this.#series.get(key) ?? { labels, tally: new Tally() };
    series.tally.count++;
    this.#series.set(key, series);
    if (this.#series.size > MAX_SERIES) this.#series.delete(this.#series.keys().next().value as string);
  }
}
