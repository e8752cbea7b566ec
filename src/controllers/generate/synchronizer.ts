import { LRUCache } from 'lru-cache';
import { storedRequest } from '../../cluster/scan-types.ts';
import type { Session } from '../../cluster/session.ts';
import { backoff } from '../../cluster/timing.ts';
import type { WorkQueue } from '../../cluster/work-queue.ts';
import type { Host } from '../framework/host.ts';
import type { Task } from '../framework/pending/work.ts';
import { emitFailure, isOutage } from '../framework/failures.ts';
import { measuredQueue } from '../framework/queues.ts';
import { ruleKey, rulesOf, type WorkRule } from '../framework/rules.ts';
import { runRule } from '../framework/run-rule.ts';
import { Families } from './families.ts';
import { applied, Generator } from './generator.ts';
import type { Ledger } from './ledger.ts';
import { familyKey, familyOf, type Origin } from './origin.ts';
import { Watches } from './watches.ts';

const MAX_FAMILIES_DUE = 100_000;
const MAX_REASONS = 16;
const MAX_ATTEMPTS = 12;
const ATTEMPTS_BEFORE_EVENT = 3;
const FIRST_REPAIR_MS = 25;
const MAX_REPAIR_MS = 30_000;
const QUIET_MS = 60_000;
const ANY_REASON = '';

/** Holds each family to what its rule gives, one piece of work on a family at a time. For one term. */
export class Synchronizer {
  readonly families = new Families();
  readonly watches: Watches;
  readonly generator: Generator;
  readonly ledger: Ledger;
  readonly #host: Host;
  readonly #queue: WorkQueue;
  readonly #reasons = new Map<string, Set<string>>();
  readonly #turns = new Map<string, Promise<unknown>>();
  // Where another controller keeps undoing a repair, repairs slow down.
  readonly #repairs = new LRUCache<string, number>({ max: 10_000, ttl: QUIET_MS });

  constructor(host: Host, session: Session, ledger: Ledger) {
    const { families } = this;
    this.#host = host;
    this.ledger = ledger;
    this.#queue = measuredQueue(host, session.signal, {
      name: 'synchronize',
      concurrency: 8,
      maxKeys: MAX_FAMILIES_DUE,
      maxAttempts: MAX_ATTEMPTS,
      outlasts: isOutage,
      work: (key) => this.inTurn(key, () => this.#repair(key)),
      onFailure: (key, error, attempts) => {
        const owner = this.#ownerOf(families.family(key)?.origin);
        if (owner && attempts === ATTEMPTS_BEFORE_EVENT) emitFailure(host, 'generate', owner, error);
        this.#note(key, ANY_REASON);
      },
    });
    this.watches = new Watches(session, ledger.key, families, {
      drifted: (origin, change) => this.request(familyOf(origin), change),
      sourceChanged: ({ origin }, source) => {
        const owner = this.#ownerOf(origin);
        if (owner && (origin.source === source || owner.reads.lists)) this.request(familyOf(origin));
      },
    });
    const wrote = (family: string, change: string): unknown => this.#reasons.get(family)?.delete(change);
    this.generator = new Generator({ host, session, ledger, families, watches: this.watches, wrote });
  }

  request(family: string, reason = ANY_REASON): void {
    const repairs = reason === ANY_REASON ? 0 : (this.#repairs.get(family) ?? 0);
    if (this.#queue.add(family, backoff(repairs + 1, FIRST_REPAIR_MS, MAX_REPAIR_MS))) this.#note(family, reason);
  }

  /** Runs `work` once nothing else is at work on the family. */
  inTurn<T>(family: string, work: () => Promise<T>): Promise<T> {
    const turn = (this.#turns.get(family) ?? Promise.resolve()).then(work, work);
    const leave = (): unknown => this.#turns.get(family) === turn && this.#turns.delete(family);
    this.#turns.set(family, turn);
    turn.then(leave, leave);
    return turn;
  }

  /** Acts on a request that has been stored. */
  perform(task: Task<'generate'>): Promise<void> {
    const uid = task.trigger.metadata?.uid;
    return this.inTurn(familyKey(ruleKey(task), uid), async () => {
      if ((task.runs && (await this.generator.generate(task))) || !task.retracts) return;
      if (task.admission.operation !== 'DELETE' && !(await this.#stoppedApplying(task))) return;
      await this.watches.ready(this.ledger.entries.get(ruleKey(task))?.types ?? []);
      await this.generator.retract(task, uid);
    });
  }

  async #stoppedApplying(task: Task<'generate'>): Promise<boolean> {
    const { admission } = task;
    const now = await runRule(this.#host, task, admission);
    if (now.some(({ outcome }) => outcome.status !== 'skip' || outcome.exceptions?.length)) return false;
    if (task.work.retractsWhen === 'doesNotApply') return true;
    // A precondition such as "there is none yet" fails for the old trigger too, and must not undo its own work.
    return applied(await runRule(this.#host, task, { ...admission, object: admission.oldObject }));
  }

  async #repair(key: string): Promise<void> {
    const reasons = this.#reasons.get(key);
    this.#reasons.delete(key);
    if (!reasons?.size) return;
    if (!reasons.has(ANY_REASON)) this.#repairs.set(key, (this.#repairs.get(key) ?? 0) + 1);
    const origin = this.families.family(key)?.origin;
    const owner = this.#ownerOf(origin);
    if (origin?.operation && owner) await this.#regenerate(owner, origin, origin.operation);
    if (!this.#reasons.has(key)) this.families.forgetIfEmpty(key);
  }

  async #regenerate(owner: WorkRule<'generate'>, origin: Origin, operation: 'CREATE' | 'UPDATE'): Promise<void> {
    const { cluster } = this.#host;
    const trigger = await cluster.read(origin.trigger);
    if (!trigger || trigger.metadata?.uid !== origin.trigger.uid)
      return this.generator.retract(owner, origin.trigger.uid);
    if (trigger.metadata?.deletionTimestamp) return;
    const row = await cluster.discovery.resolve(origin.trigger.apiVersion, origin.trigger.kind);
    const admission = { ...storedRequest(row, trigger, operation), userInfo: origin.user ?? {} };
    await this.generator.generate({ ...owner, admission, trigger });
  }

  #ownerOf(origin: Origin | undefined): WorkRule<'generate'> | undefined {
    const owner = origin && rulesOf(this.#host.policies(), 'generate').get(origin.rule);
    return owner?.work.synchronize ? owner : undefined;
  }

  #note(family: string, reason: string): void {
    const reasons = this.#reasons.get(family) ?? new Set<string>();
    this.#reasons.set(family, reasons.add(reasons.size < MAX_REASONS ? reason : ANY_REASON));
  }
}
