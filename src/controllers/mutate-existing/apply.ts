import { hasStatus } from '../../cluster/api-error.ts';
import type { Result } from '../../engine/evaluation.ts';
import { takeTurn } from '../../pacing/pause.ts';
import type { MutatedTarget } from '../../runtime/outcome.ts';
import { isUnchanged } from '../../values/json/wide-maps.ts';
import { referenceTo } from '../events/event.ts';
import type { Host } from '../framework/host.ts';
import { outboxOf } from '../reports/outbox.ts';
import { refuseOutside, RuleFailure, writeFailure } from '../framework/failures.ts';
import { OWN_WRITE } from '../framework/own-writes.ts';
import type { Job, Steps } from '../framework/pending/task.ts';
import type { PolicyRule } from '../framework/rules.ts';
import { runRule } from '../framework/run-rule.ts';

const MAX_CONFLICTS = 5;

/**
 * Writes what a rule makes of its targets. On a conflict the rule runs again on fresh targets. `written` holds the
 * targets that are done, so that a patch that appends is not applied twice by a retry.
 */
export async function mutateTargets(host: Host, owner: Job<'mutateExisting'>, written: Steps): Promise<void> {
  // A request with no UID comes from a pass over stored resources.
  const trigger = owner.admission.uid === '' && owner.work.subject === 'targets' ? 'background' : undefined;
  for (let attempt = 1; ; attempt++) {
    const results = await runRule(host, owner, owner.admission, trigger);
    const failures: unknown[] = [];
    for (const { outcome } of results) {
      if (outcome.status === 'error' || outcome.status === 'fail') failures.push(new RuleFailure(outcome.message));
      if (outcome.status !== 'pass' || !outcome.target) continue;
      await write(host, owner, outcome.target, written).catch((error: unknown) =>
        failures.push(writeFailure(error, outcome)),
      );
    }
    if (failures.length === 0) return report(host, owner, results);
    if (attempt === MAX_CONFLICTS || !failures.some((error) => hasStatus(error, 409))) throw failures[0];
  }
}

async function write(host: Host, { policy }: PolicyRule, target: MutatedTarget, written: Steps): Promise<void> {
  const { before, after, subresource, storedAs } = target;
  const related = referenceTo(before);
  const key = `${related.uid} ${subresource}`;
  if (written.has(key)) return;
  // Targets may be many or large, so reviews get a turn on either side of the comparison.
  await takeTurn();
  if (isUnchanged(after, before)) return;
  await takeTurn();
  // The address and version come from what was read, whatever the patch did to them.
  const address = await host.cluster.locate({ ...related, ...storedAs });
  refuseOutside(policy, address.namespace);
  const type = host.cluster.discovery.current.findResource(address);
  if (type && host.settings().filtersResource(type, subresource ?? '', related.namespace ?? '', related.name)) return;
  const metadata = { ...after.metadata, resourceVersion: before.metadata?.resourceVersion ?? '' };
  try {
    await host.cluster.api.replace(
      { ...address, name: related.name, subresource },
      { ...after, metadata },
      { query: OWN_WRITE },
    );
  } catch (error) {
    if (hasStatus(error, 404)) return;
    throw error;
  }
  written.add(key);
  const regarding = referenceTo(policy.document.value);
  host.emit({
    source: 'mutate',
    reason: 'PolicyApplied',
    action: 'Resource Mutated',
    regarding,
    related,
    message: 'resource mutated',
  });
}

async function report(host: Host, { work, trigger }: Job<'mutateExisting'>, results: readonly Result[]): Promise<void> {
  if (work.subject === 'trigger') return outboxOf(host).add(trigger, results);
  for (const result of results) await outboxOf(host).add(result.outcome.target?.before ?? trigger, [result]);
}
