import { LRUCache } from 'lru-cache';
import { hasStatus } from '../../cluster/api-error.ts';
import type { Result } from '../../engine/evaluation.ts';
import { parseApiVersion } from '../../kube/resource.ts';
import { takeTurn } from '../../pacing/pause.ts';
import type { MutatedTarget } from '../../runtime/outcome.ts';
import { isUnchanged } from '../../values/json/wide-maps.ts';
import { referenceTo } from '../events/event.ts';
import { type Host, oncePerServer } from '../framework/host.ts';
import { outboxOf } from '../reports/outbox.ts';
import { refuseOutside, RuleFailure, writeFailure } from '../framework/failures.ts';
import { OWN_WRITE } from '../framework/own-writes.ts';
import type { Job, Steps } from '../framework/pending/task.ts';
import { servedType } from '../framework/rights.ts';
import { ruleKey } from '../framework/rules.ts';
import { runRule } from '../framework/run-rule.ts';
import { isOfControlPlaneKind } from '../settings/settings.ts';

const MAX_CONFLICTS = 5;
const MAX_WRITES_A_MINUTE = 10;
const MAX_COUNTED_TARGETS = 10_000;
const FILTERED = "the server's resourceFilters leave out this target";

const recentWrites = oncePerServer(
  () => new LRUCache<string, number>({ max: MAX_COUNTED_TARGETS, ttl: 60_000, noUpdateTTL: true }),
);

/**
 * Writes what a rule makes of its targets. On a conflict the rule runs again on fresh targets. `written` holds the
 * targets that are done, so that a patch that appends is not applied twice by a retry.
 */
export async function mutateTargets(host: Host, owner: Job<'mutateExisting'>, written: Steps): Promise<void> {
  // A request with no UID comes from a pass over stored resources.
  const trigger = owner.admission.uid === '' && owner.work.subject === 'targets' ? 'background' : undefined;
  for (let attempt = 1; ; attempt++) {
    const given = await runRule(host, owner, owner.admission, trigger);
    const results = given.map((result) => unlessFiltered(host, owner, result));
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

/** A target that the filters hide is not written, so its result must not say that it was. */
function unlessFiltered(host: Host, { work }: Job<'mutateExisting'>, result: Result): Result {
  const { status, target } = result.outcome;
  if (status !== 'pass' || !target) return result;
  const { namespace = '', name, ...stored } = { ...referenceTo(target.before), ...target.storedAs };
  const kind = { ...parseApiVersion(stored.apiVersion), kind: stored.kind };
  const settings = host.settings();
  // A rule about its trigger gives each target's kind exactly, if only through a variable. Another may have a wildcard.
  const isNamed =
    work.subject === 'trigger' ||
    work.writes.some((right) => servedType(right, host.cluster.discovery.current)?.kind === kind.kind);
  const filters = isNamed ? settings.filtersFirmly : settings.filtersResource;
  if (!filters(kind, target.subresource ?? '', namespace, name)) return result;
  return { ...result, outcome: { ...result.outcome, status: 'skip', message: FILTERED } };
}

async function write(host: Host, owner: Job<'mutateExisting'>, target: MutatedTarget, written: Steps): Promise<void> {
  const { policy, admission } = owner;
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
  // A controller may undo the write, and so trigger the rule again. The work then waits, since it may be no loop.
  const mayLoop = admission.uid !== '' && isOfControlPlaneKind(host.settings(), admission, host.ports);
  const counted = `${ruleKey(owner)} ${key}`;
  const count = recentWrites(host).get(counted) ?? 0;
  if (mayLoop && count >= MAX_WRITES_A_MINUTE) {
    throw new RuleFailure(
      `it has changed one ${related.kind} ${count} times in a minute, so a controller may be undoing it`,
    );
  }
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
  if (mayLoop) recentWrites(host).set(counted, (recentWrites(host).get(counted) ?? 0) + 1);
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
