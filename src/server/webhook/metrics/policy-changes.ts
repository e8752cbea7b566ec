import type { Policy } from '../../../runtime/rule.ts';
import { deepEqual } from '../../../values/json.ts';
import type { ListChanges } from '../../../values/list-changes.ts';
import type { Exposition, MetricLabels } from './exposition.ts';
import { policyLabels } from './rule-labels.ts';
import { Tally } from './tally.ts';

/** The series of a deleted policy stay, so past this many the oldest is dropped. */
const MAX_SERIES = 30_000;

/** Counts the policies that are created, updated and deleted. As in Kyverno, those found at start count as created. */
export class PolicyChanges {
  readonly #series = new Map<string, { labels: MetricLabels; tally: Tally }>();

  count({ added, removed }: ListChanges<Policy>): void {
    const keyOf = ({ kind, namespace, name }: Policy): string => `${kind}/${namespace}/${name}`;
    const gone = new Map(removed.map((policy) => [keyOf(policy), policy]));
    for (const policy of added) {
      const before = gone.get(keyOf(policy));
      gone.delete(keyOf(policy));
      if (!before) this.#count(policy, 'created');
      else if (!deepEqual(before.document.value, policy.document.value)) this.#count(policy, 'updated');
    }
    for (const policy of gone.values()) this.#count(policy, 'deleted');
  }

  expose(text: Exposition): void {
    for (const { labels, tally } of this.#series.values()) {
      text.add('kyverno_policy_changes_total', 'counter', 'Policies created, updated and deleted.', labels, tally);
    }
  }

  #count(policy: Policy, change: string): void {
    const labels = Object.assign(policyLabels(policy), { policy_change_type: change });
    const key = Object.values(labels).join('\n');
    const series = this.#series.get(key) ?? { labels, tally: new Tally() };
    series.tally.count++;
    this.#series.set(key, series);
    if (this.#series.size > MAX_SERIES) this.#series.delete(this.#series.keys().next().value as string);
  }
}
