// Keeps synchronized resources equal to what their rules give: it repairs drift, follows clone sources, and releases
// a job's resources when its trigger goes or stops matching.
import { LRUCache } from 'lru-cache';
import type { Session } from '../../cluster/session.ts';
import { backoff } from '../../cluster/timing.ts';
import type { WorkQueue } from '../../cluster/work-queue.ts';
import type { Result } from '../../engine/evaluation.ts';
import type { AdmissionRequest } from '../../kube/admission.ts';
import { isRefusal, RuleFailure } from '../framework/failures.ts';
import type { Host } from '../framework/host.ts';
import { recordConfirmed } from '../framework/pending/store.ts';
import type { Task } from '../framework/pending/task.ts';
import { KeyedLock, measuredQueue } from '../framework/queues.ts';
import { ruleKey } from '../framework/rules.ts';
import { runRule } from '../framework/run-rule.ts';
import { jobOf, readTrigger, synchronizedRule } from './claims.ts';
import { DownstreamIndex } from './downstreams.ts';
import { applied, Generator } from './generator.ts';
import { ListedSources } from './listed-sources.ts';
import { jobKey, jobKeyOf, targetKey } from './origin.ts';
import type { GenerateState } from './state.ts';
import { Watches } from './watches.ts';

const MAX_REASONS = 16;
const FIRST_REPAIR_MS = 25;
const MAX_REPAIR_MS = 30_000;
const QUIET_MS = 60_000;
const ANY_REASON = '';

/** One serves each term as leader. */
export class Synchronizer {
  readonly index = new DownstreamIndex();
  /** It is held by job. */
  readonly lock = new KeyedLock();
  readonly listedSources = new ListedSources(this.index);
  readonly watches: Watches;
  readonly generator: Generator;
  readonly state: GenerateState;
  readonly #host: Host;
  readonly #queue: WorkQueue;
  /** Why each job is queued. A reason is withdrawn if the change turns out to be this server's own write. */
  readonly #reasons = new Map<string, Set<string>>();
  // Where another controller keeps undoing a repair, repairs slow down.
  readonly #repairs = new LRUCache<string, number>({ max: 10_000, ttl: QUIET_MS });

  constructor(host: Host, session: Session, state: GenerateState) {
    const { index } = this;
    this.#host = host;
    this.state = state;
    this.#queue = measuredQueue(host, session.signal, {
      name: 'synchronize',
      concurrency: 8,
      work: (job) => this.lock.run(job, () => this.#repair(job)),
      onFailure: (job) => this.#note(job, ANY_REASON),
    });
    this.watches = new Watches(session, state.key, index, {
      drifted: (origin, change) => this.request(jobKeyOf(origin), change),
      candidateSeen: (type, metadata, exists) => this.listedSources.see(type, metadata, exists),
      sourceChanged: ({ origin }, source) => {
        const owner = synchronizedRule(host, origin.rule);
        if (owner && (origin.source === source || owner.reads.lists)) this.request(jobKeyOf(origin));
      },
    });
    const wrote = (job: string, change: string): unknown => this.#reasons.get(job)?.delete(change);
    this.generator = new Generator({ host, session, state, index, watches: this.watches, wrote });
  }

  /** Queues the repair of a job's resources. */
  request(job: string, reason = ANY_REASON): void {
    const repairs = reason === ANY_REASON ? 0 : (this.#repairs.get(job) ?? 0);
    if (this.#queue.add(job, backoff(repairs + 1, FIRST_REPAIR_MS, MAX_REPAIR_MS))) this.#note(job, reason);
  }

  /** Acts on a request that the cluster has confirmed. */
  perform(task: Task<'generate'>): Promise<void> {
    const uid = task.trigger.metadata?.uid;
    const job = jobKey(ruleKey(task), uid);
    return this.lock.run(job, async () => {
      if ((task.runs && (await this.generator.generate(task, task.onlyAdopts))) || !task.retracts) return;
      await this.watches.ready(this.state.get(ruleKey(task))?.types ?? []);
      const origin = this.index.ofJob(job)[0]?.origin;
      if (!origin) return;
      // The signed origin says which trigger has to be gone. The request could name another.
      const isOver =
        task.admission.operation === 'DELETE'
          ? !(await readTrigger(this.#host, origin))
          : await this.#stoppedApplying(task);
      if (isOver) await this.generator.retract(task, uid);
    });
  }

  async #stoppedApplying(task: Task<'generate'>): Promise<boolean> {
    const { admission } = task;
    // An error says nothing of whether the rule applies, so the task is tried again.
    const run = async (request: AdmissionRequest): Promise<Result[]> => {
      const results = await runRule(this.#host, task, request);
      const failed = results.find(({ outcome }) => outcome.status === 'error');
      if (failed) throw new RuleFailure(failed.outcome.message);
      return results;
    };
    const now = await run(admission);
    if (now.some(({ outcome }) => outcome.status !== 'skip' || outcome.exceptions?.length)) return false;
    if (task.work.retractsWhen === 'doesNotApply') return true;
    // A precondition such as "there is none yet" fails for the old trigger too, and must not undo its own work.
    return applied(await run({ ...admission, object: admission.oldObject }));
  }

  async #repair(key: string): Promise<void> {
    const host = this.#host;
    const reasons = this.#reasons.get(key);
    this.#reasons.delete(key);
    if (!reasons?.size) return;
    if (!reasons.has(ANY_REASON)) this.#repairs.set(key, (this.#repairs.get(key) ?? 0) + 1);
    const lost = this.index.ofJob(key).filter(({ isLost }) => isLost);
    const origin = this.index.ofJob(key).at(-1)?.origin;
    const owner = origin && synchronizedRule(host, origin.rule);
    if (!origin || !owner) return;
    const job = await jobOf(host, origin);
    if (!job && origin.operation) await this.generator.retract(owner, origin.trigger.uid);
    try {
      if (job) await this.generator.generate(job);
    } catch (error) {
      if (!job || !isRefusal(error)) throw error;
      // The repair is stored as a pending record, so it can show why it waits and it survives a change of leader.
      return recordConfirmed(host, job, job.admission);
    }
    // The job did not put these back, so they are left to any other job that wants them.
    for (const each of lost)
      if (this.index.get(targetKey(each.target)) === each) await this.generator.release(each, 'leave');
  }

  #note(job: string, reason: string): void {
    const reasons = this.#reasons.get(job) ?? new Set<string>();
    this.#reasons.set(job, reasons.add(reasons.size < MAX_REASONS ? reason : ANY_REASON));
  }
}
