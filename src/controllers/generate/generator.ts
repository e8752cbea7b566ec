// Carries out a generate job: runs the rule, writes what it gives, and lets go of what it no longer gives.
import type { Session } from '../../cluster/session.ts';
import type { Result } from '../../engine/evaluation.ts';
import type { Resource } from '../../kube/resource.ts';
import { takeTurn } from '../../pacing/pause.ts';
import { withLabels } from '../../rules/classic/generate/labels.ts';
import type { GeneratedResource } from '../../runtime/outcome.ts';
import { referenceTo } from '../events/event.ts';
import { digestLarge } from '../framework/digest.ts';
import { isRefusal, isTerminating, refuseOutside, RuleFailure, writeFailure } from '../framework/failures.ts';
import type { Host } from '../framework/host.ts';
import { OWN_WRITE } from '../framework/own-writes.ts';
import type { Job as AnyJob } from '../framework/pending/task.ts';
import { KeyedLock } from '../framework/queues.ts';
import { ruleKey, type WorkRule } from '../framework/rules.ts';
import { runRule } from '../framework/run-rule.ts';
import { outboxOf } from '../reports/outbox.ts';
import { isAdoptable } from './adoption.ts';
import { claimOf, jobOf, replaces, searchJobs, successorsOf, synchronizedRule } from './claims.ts';
import type { Downstream, DownstreamIndex } from './downstreams.ts';
import {
  type Claim,
  jobKey,
  jobKeyOf,
  type Origin,
  ORIGIN_ANNOTATION,
  signOrigin,
  type TargetAddress,
  targetHashOf,
  targetKey,
  verifyOrigin,
  withOthers,
} from './origin.ts';
import type { GenerateState } from './state.ts';
import { changeKey, type Watches } from './watches.ts';
import { fingerprint, writeDownstream } from './write.ts';

type Job = AnyJob<'generate'>;

/** This stands for a message that would quote a name which may come from Secret data. */
const UNPLACED = 'the kind, name or namespace of a generated resource is missing or not valid';

/** One resource that a job's rule gave. */
interface Wanted extends GeneratedResource {
  readonly target: TargetAddress;
  readonly sensitive: boolean | undefined;
}

export interface GeneratorParts {
  readonly host: Host;
  readonly session: Session;
  readonly state: GenerateState;
  readonly index: DownstreamIndex;
  readonly watches: Watches;
  /** Is told of each own write, by `changeKey`, since the watch may have reported it as drift first. */
  readonly wrote: (job: string, change: string) => void;
}

/** One serves each term as leader. The caller runs no job twice at once. */
export class Generator {
  readonly #parts: GeneratorParts;
  /** It is held by target, since several jobs may want one resource. */
  readonly #lock = new KeyedLock();

  constructor(parts: GeneratorParts) {
    this.#parts = parts;
  }

  /** Whether the rule applied. With `onlyAdopt` it writes nothing unless an earlier run left something behind. */
  async generate(job: Job, onlyAdopt = false): Promise<boolean> {
    const { results, wanted, failures } = await this.#run(job);
    const failed = results.find(({ outcome }) => outcome.status === 'error' || outcome.status === 'fail');
    if (onlyAdopt && !failed && !(await this.#findsLeftover(job, wanted))) return false;
    for (const each of wanted) {
      // A write that fails before it reaches the network would give reviews no turn.
      await takeTurn();
      this.#parts.session.signal.throwIfAborted();
      await this.#lock
        .run(targetKey(each.target), () => this.#write(job, each))
        .catch((error: unknown) => isTerminating(error) || failures.push(writeFailure(error, each)));
    }
    if (failed && (await this.#removeSourceless(job))) return true;
    if (failed) throw new RuleFailure(failed.outcome.message);
    if (failures.length > 0) throw failures[0];
    await outboxOf(this.#parts.host).add(job.trigger, results);
    if (!applied(results)) return this.#removeSourceless(job);
    // A list that is empty now may have sources later.
    if (wanted.length === 0 && job.work.synchronize && job.reads.lists) {
      this.#parts.state.remember(job, job.trigger, claimOf(job));
      await this.#parts.state.save();
    }
    const keys = new Set(wanted.map(({ target }) => targetKey(target)));
    const isPruned = ({ origin, target }: Downstream): boolean =>
      (job.work.prunes === 'all' || origin.source !== undefined) && !keys.has(targetKey(target));
    await this.retract(job, job.trigger.metadata?.uid, isPruned);
    return true;
  }

  /** Releases the resources of a job. Those from before the rule was pointed elsewhere stay. */
  async retract(
    owner: WorkRule<'generate'>,
    triggerUid: string | undefined,
    isChosen: (each: Downstream) => boolean = () => true,
  ): Promise<void> {
    // Requests with no UID, such as a call to exec, cannot be told apart.
    if (!owner.work.synchronize || !triggerUid) return;
    for (const each of this.#parts.index.ofJob(jobKey(ruleKey(owner), triggerUid))) {
      if (each.origin.targetHash === targetHashOf(owner.work) && isChosen(each)) await this.release(each, 'delete');
    }
  }

  /**
   * Ends a job's ownership of a resource. Another job that wants the resource takes it over, and if none does it is
   * deleted or left. `heirs` are more rules to ask about the same trigger.
   */
  release({ target, origin }: Downstream, otherwise: 'delete' | 'leave', heirs: readonly string[] = []): Promise<void> {
    return this.#lock.run(targetKey(target), () => this.#release(target, origin, otherwise, heirs));
  }

  async #release(
    target: TargetAddress,
    owner: Claim,
    otherwise: 'delete' | 'leave',
    heirs: readonly string[],
  ): Promise<void> {
    const { host, session, state, index } = this.#parts;
    const live = await session.api.get(target);
    const { uid = '' } = live?.metadata ?? {};
    const signed = live && verifyOrigin(state.key, target, live.metadata ?? {});
    const origin = signed ?? index.get(targetKey(target))?.origin;
    if (!origin) return;
    // Another job has taken the resource over, and the index trails that.
    if (jobKeyOf(origin) !== jobKeyOf(owner))
      return signed && index.put(target, signed, live.metadata ?? {}, undefined);
    const heir = await this.#handOver(target, origin, heirs);
    if (heir) {
      // If the heir's trigger changed meanwhile, the task for that change found nothing to retract.
      const now = await jobOf(host, claimOf(heir));
      const isUnchanged = now?.trigger.metadata?.resourceVersion === heir.trigger.metadata?.resourceVersion;
      if (now && (isUnchanged || findWanted((await this.#run(now)).wanted, target))) return;
      return this.#release(target, claimOf(heir), otherwise, []);
    }
    session.signal.throwIfAborted();
    const options = { preconditions: { uid }, propagationPolicy: 'Background' };
    if (signed && otherwise === 'delete') await session.api.delete(target, options);
    index.remove(targetKey(target));
  }

  /** Gives the job that has taken the resource over, if one wants it. */
  async #handOver(target: TargetAddress, origin: Origin, heirs: readonly string[]): Promise<Job | undefined> {
    const { host, session, state } = this.#parts;
    const others = (origin.others ?? []).flatMap((claim) =>
      [claim.rule, ...successorsOf(host, claim.rule)].map((rule) => ({ ...claim, rule })),
    );
    const claims = [...others, ...heirs.map((rule) => ({ ...origin, rule }))];
    const attempt = async (job: Job): Promise<boolean> => {
      if (jobKeyOf(claimOf(job)) === jobKeyOf(origin)) return false;
      const { results, wanted } = await this.#run(job);
      const same = findWanted(wanted, target);
      if (same)
        await this.#write(job, same, claims).catch(
          (error: unknown) => isTerminating(error) || Promise.reject(writeFailure(error, same)),
        );
      // A job that has wanted the resource, and now gives an error, may still want it.
      const failed = !same && results.find(({ outcome }) => outcome.status === 'error');
      const hasClaimed = origin.others?.some((claim) => jobKeyOf(claim) === jobKeyOf(claimOf(job)));
      if (failed && hasClaimed && origin.source === undefined) throw new RuleFailure(failed.outcome.message);
      return same !== undefined;
    };
    for (let claim = claims.pop(); claim; claim = claims.pop()) {
      const job = await jobOf(host, claim);
      if (job && (await attempt(job))) return job;
    }
    const rules = new Set([origin.rule, ...heirs, ...others.map(({ rule }) => rule)]);
    return origin.hasMore ? searchJobs(host, session, state, rules, attempt) : undefined;
  }

  async #run(job: Job): Promise<{ results: Result[]; wanted: Wanted[]; failures: unknown[] }> {
    const results = await runRule(this.#parts.host, job, job.admission);
    const wanted: Wanted[] = [];
    const failures: unknown[] = [];
    for (const { outcome } of results) {
      for (const generated of outcome.generated ?? []) {
        await takeTurn();
        await this.#locate(generated.resource).then(
          (target) => wanted.push({ ...generated, target, sensitive: outcome.sensitive }),
          (error: unknown) => failures.push(outcome.sensitive && isRefusal(error) ? new RuleFailure(UNPLACED) : error),
        );
      }
    }
    return { results, wanted, failures };
  }

  async #locate(generated: Resource): Promise<TargetAddress> {
    const { apiVersion, kind, namespace, name } = referenceTo(generated);
    const { group, version, resource, namespaced } = await this.#parts.host.cluster.discovery.resolve(apiVersion, kind);
    if (!name) throw new RuleFailure(`a generated ${kind} has no name`);
    if (namespaced && !namespace) throw new RuleFailure(`the generated ${kind} ${name} has no namespace`);
    if ([name, namespace].some((part) => /^\.\.?$|[/%]/.test(part ?? ''))) {
      throw new RuleFailure(`the name or namespace of a generated ${kind} is not valid`);
    }
    return { group, version, resource, namespace: namespaced ? namespace : undefined, name };
  }

  /** `inherited` is given when the job takes over from an owner that has let go. It holds the claims that remain. */
  async #write(job: Job, wanted: Wanted, inherited?: readonly Claim[]): Promise<void> {
    const { host, session, state, index, watches, wrote } = this.#parts;
    const { target } = wanted;
    refuseOutside(job.policy, target.namespace);
    if (job.policy.namespace && job.work.synchronize) await watches.ready([target]);
    const live = await session.api.get(target);
    const signed = live && verifyOrigin(state.key, target, live.metadata ?? {});
    const held = signed ?? index.get(targetKey(target))?.origin;
    const holder = held && !inherited ? synchronizedRule(host, held.rule) : undefined;
    if (job.policy.namespace && holder && !holder.policy.namespace) {
      const { kind, name } = holder.policy;
      throw new RuleFailure(`${target.resource} ${target.name} is synchronized by the ${kind} ${name}`);
    }
    let desired = withTextLabels(wanted.resource);
    let origin: Origin | undefined;
    if (job.work.synchronize) {
      const claim = claimOf(job);
      // The state is stored first, so that the next leader will find whatever this one writes.
      state.update(job, { type: watches.start(target).type });
      state.remember(job, job.trigger, claim);
      await state.save();
      if (live && signed && holder && leavesOwner(job, signed, holder))
        return this.#addClaim(target, live, signed, claim);
      const others = inherited ?? (held ? [...(held.others ?? []), held] : []);
      origin = withOthers(
        await originOf(job, wanted, state.key),
        others.filter(({ operation }) => operation),
        held?.hasMore,
      );
      desired = this.#signed(desired, target, origin);
    }
    session.signal.throwIfAborted();
    const settled = index.get(targetKey(target))?.settled;
    const { stored, isNew } = await writeDownstream(session.api, job.work, target, desired, live, settled);
    if (isNew) this.#announce(job, stored);
    if (!origin || stored.metadata?.deletionTimestamp) return;
    index.put(target, origin, stored.metadata ?? {}, await fingerprint(stored));
    wrote(jobKeyOf(origin), changeKey(target, stored.metadata?.resourceVersion));
    if (wanted.source) watches.followSources(target);
  }

  async #addClaim(target: TargetAddress, live: Resource, origin: Origin, claim: Claim): Promise<void> {
    const { others = [], hasMore } = origin;
    if (hasMore || !claim.operation || others.some((other) => jobKeyOf(other) === jobKeyOf(claim))) return;
    const claimed = this.#signed(live, target, withOthers(origin, [...others, claim]));
    await this.#parts.session.api.replace(target, claimed, { query: OWN_WRITE });
  }

  #signed(resource: Resource, target: TargetAddress, origin: Origin): Resource {
    const { metadata } = resource;
    const annotations = {
      ...metadata?.annotations,
      [ORIGIN_ANNOTATION]: signOrigin(this.#parts.state.key, target, origin),
    };
    return { ...resource, metadata: { ...metadata, annotations } };
  }

  /** A rule cannot run once its source has gone. Its clones then go too, and that is no failure. */
  async #removeSourceless(job: Job): Promise<boolean> {
    const { session, index } = this.#parts;
    const uid = job.trigger.metadata?.uid;
    const sourceless = new Set<string>();
    for (const { origin, target } of index.ofJob(jobKey(ruleKey(job), uid))) {
      const [namespace, name] = origin.source?.split('/') ?? [];
      if (name && !(await session.api.get({ ...target, namespace, name }))) sourceless.add(targetKey(target));
    }
    await this.retract(job, uid, ({ target }) => sourceless.has(targetKey(target)));
    return sourceless.size > 0;
  }

  async #findsLeftover(job: Job, wanted: readonly Wanted[]): Promise<boolean> {
    for (const { target } of wanted)
      if (isAdoptable(job, job.trigger, await this.#parts.session.api.get(target))) return true;
    return false;
  }

  #announce({ policy, rule }: Job, stored: Resource): void {
    const { host } = this.#parts;
    const made = referenceTo(stored);
    const about = { source: 'generate', reason: 'PolicyApplied' } as const;
    const message = `Created ${made.kind} ${made.name} as a result of applying policy ${policy.name}/${rule.name}`;
    host.emit({ ...about, action: 'None', regarding: made, message });
    host.emit({
      ...about,
      action: 'Resource Generated',
      regarding: referenceTo(policy.document.value),
      related: made,
      message: 'resource generated',
    });
  }
}

function findWanted(wanted: readonly Wanted[], target: TargetAddress): Wanted | undefined {
  return wanted.find((each) => targetKey(each.target) === targetKey(target));
}

/** Whether a job leaves a resource to the job that owns it. As a rule, the latest admitted trigger decides its content. */
function leavesOwner(job: Job, origin: Origin, holder: WorkRule<'generate'>): boolean {
  if (jobKeyOf(origin) === jobKeyOf(claimOf(job)) || replaces(job, origin.rule)) return false;
  if (holder.policy.namespace && !job.policy.namespace) return false;
  // A repair or a pass has no request. If it took resources over, two jobs would rewrite one in turn.
  return job.admission.uid === '' || replaces(holder, ruleKey(job));
}

// A variable such as `{{ elementIndex }}` keeps its type, and the API server takes only text.
function withTextLabels(resource: Resource): Resource {
  const labels = Object.entries(resource.metadata?.labels ?? {}).map(([key, value]) => [key, String(value)]);
  return withLabels(resource, Object.fromEntries(labels));
}

export function applied(results: readonly Result[]): boolean {
  return results.some(({ outcome }) => outcome.status === 'pass' && (outcome.generated || !outcome.exceptions?.length));
}

async function originOf(job: Job, { resource, source }: GeneratedResource, key: Buffer): Promise<Origin> {
  return {
    ...claimOf(job),
    source: source && `${source.metadata?.namespace ?? ''}/${source.metadata?.name}`,
    targetHash: targetHashOf(job.work),
    // Without the key, a Secret's data could be guessed from its annotation.
    content: await digestLarge([key.toString('base64'), resource]),
  };
}
