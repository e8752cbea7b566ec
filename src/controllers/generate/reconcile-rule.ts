// Brings the cluster in line with one generate rule as it stands now, or with its absence.
import type { Session } from '../../cluster/session.ts';
import type { WorkQueue } from '../../cluster/work-queue.ts';
import { GenerateLabel } from '../../rules/classic/generate/labels.ts';
import { once } from '../../values/once.ts';
import { referenceTo } from '../events/event.ts';
import { emitFailure, isOutage } from '../framework/failures.ts';
import type { Host } from '../framework/host.ts';
import { recordConfirmed } from '../framework/pending/store.ts';
import { isRuleRemoved, policyKeyOf, ruleKey, rulesOf, type WorkRule } from '../framework/rules.ts';
import { runRule } from '../framework/run-rule.ts';
import { walkTargets } from '../framework/walk.ts';
import { triggersToAdopt } from './adoption.ts';
import { readTrigger, replayed, successorsOf } from './claims.ts';
import { clonedLists } from './listed-sources.ts';
import { jobKey, jobKeyOf, targetKey } from './origin.ts';
import type { RuleState } from './state.ts';
import type { Synchronizer } from './synchronizer.ts';

// One sync of a repository may delete a policy just before it applies the one that replaces it.
const REPLACEMENT_GRACE_MS = 5000;
const NEW_SOURCE_MS = 1000;

/** One serves each term as leader. */
export class RuleReconciler {
  readonly #host: Host;
  readonly #session: Session;
  readonly #queue: WorkQueue;
  readonly #sync: Synchronizer;
  /** This holds the time at which each removed rule was first found missing. */
  readonly #missedAt = new Map<string, number>();

  constructor(host: Host, session: Session, queue: WorkQueue, sync: Synchronizer) {
    this.#host = host;
    this.#session = session;
    this.#queue = queue;
    this.#sync = sync;
  }

  async reconcile(key: string): Promise<void> {
    const { state, watches, index, listedSources } = this.#sync;
    const owner = rulesOf(this.#host.policies(), 'generate').get(key);
    const stored = state.get(key);
    if (!owner) return stored && this.#reconcileMissing(key, stored);
    this.#missedAt.delete(key);
    if (!owner.work.synchronize) {
      if (stored) await this.#forget(key, { ...stored, removes: 'nothing' });
      if (owner.work.generateExisting) await this.#runForTriggers(owner, false);
      return;
    }
    const lists = clonedLists(owner, this.#host.cluster.discovery.current);
    for (const { type } of lists) state.update(owner, { type: watches.start(type).type });
    const { types, adopted } = state.update(owner);
    await state.save();
    await watches.ready(types);
    listedSources.follow(key, lists, () => this.#queue.add(key, NEW_SOURCE_MS));
    for (const { type } of lists) watches.followSources(type);
    for (const { origin } of index.ofRule(key)) this.#sync.request(jobKeyOf(origin));
    // A stored trigger does not say who created it, so a rule that depends on that cannot be tried on it.
    const isComplete = await this.#runForTriggers(owner, !adopted && !owner.reads.requester);
    if (isComplete) state.update(owner, { adopted: true });
    await state.save();
  }

  /**
   * Runs the rule for each trigger that should have resources and has none, as when they were deleted while Thyra was
   * down. False if there may be something left to adopt.
   */
  async #runForTriggers(owner: WorkRule<'generate'>, adopts: boolean): Promise<boolean> {
    const [host, session] = [this.#host, this.#session];
    const { state, index, lock, generator } = this.#sync;
    const pruning = state.startPruning(ruleKey(owner));
    const adoptable = once(() => triggersToAdopt(session, owner, host.cluster.discovery.current));
    let isComplete = true;
    await walkTargets(host, session, owner, (stored, trigger) => {
      const uid = trigger.metadata?.uid ?? '';
      const key = jobKey(ruleKey(owner), uid);
      pruning.see(trigger);
      return lock.run(key, async () => {
        const replay = state.replayFor(owner, trigger);
        const isOwnOutput = trigger.metadata?.labels?.[GenerateLabel.policyName] === owner.policy.name;
        if (index.ofJob(key).length > 0 || isOwnOutput || !(replay || adopts)) return;
        const admission = replayed(stored, replay ?? {});
        try {
          if ((await runRule(host, owner, admission)).every(({ outcome }) => outcome.status === 'skip')) return;
          // The trigger may have changed since it was listed, and that change may already have been acted on.
          const live = await readTrigger(host, { trigger: referenceTo(trigger) });
          const fresh = replayed({ ...stored, object: live }, replay ?? {});
          if (live) await generator.generate({ ...owner, admission: fresh, trigger: live }, !replay);
        } catch (error) {
          if (isOutage(error)) throw error;
          const uids = replay ? new Set([uid]) : await adoptable();
          // The trigger is retried on its own, as a record that shows why it waits.
          if (uids?.has(uid)) await recordConfirmed(host, owner, admission, { onlyAdopts: !replay });
          if (!uids && isComplete) emitFailure(host, 'generate', owner, error, trigger);
          isComplete &&= uids !== undefined;
        }
      });
    });
    session.signal.throwIfAborted();
    pruning.finish();
    return isComplete;
  }

  async #reconcileMissing(key: string, stored: RuleState): Promise<void> {
    const missedAt = this.#missedAt.get(key) ?? performance.now();
    const remaining = missedAt + REPLACEMENT_GRACE_MS - performance.now();
    this.#missedAt.set(key, missedAt);
    if (remaining > 0) return void this.#queue.add(key, remaining + 1);
    if (await isRuleRemoved(this.#host, policyKeyOf(key), 'generate', stored.rule)) await this.#forget(key, stored);
    this.#missedAt.delete(key);
  }

  /** Hands a rule's resources to the rules that want them, and deletes or leaves the rest. */
  async #forget(key: string, { types, removes }: RuleState): Promise<void> {
    const { index, watches, state, generator } = this.#sync;
    const heirs = successorsOf(this.#host, key);
    if (removes !== 'nothing' || heirs.length > 0) await watches.ready(types);
    for (const each of index.ofRule(key)) {
      const isDeleted =
        heirs.length === 0 && (removes === 'all' || (removes === 'data' && each.origin.source === undefined));
      if (isDeleted || heirs.length > 0 || each.origin.others)
        await generator.release(each, isDeleted ? 'delete' : 'leave', heirs);
      else index.remove(targetKey(each.target));
    }
    state.remove(key);
    this.#sync.listedSources.forget(key);
    await state.save();
    watches.keepOnly(state.rules.flatMap((each) => each.state.types));
  }
}
