// Steps 2 and 3 of pending work: the leader confirms each record against the cluster, carries it out and removes it.
// A record whose work fails stays, says why in its status, and is retried with back-off for as long as it takes.
import { hasStatus } from '../../../cluster/api-error.ts';
import { Cache } from '../../../cluster/cache.ts';
import type { Session } from '../../../cluster/session.ts';
import type { WorkQueue } from '../../../cluster/work-queue.ts';
import type { Resource } from '../../../kube/resource.ts';
import { messageOf } from '../../../values/errors.ts';
import { groupBy } from '../../../values/group-by.ts';
import { outboxOf } from '../../reports/outbox.ts';
import { resultOf } from '../../reports/rows.ts';
import { digest, digestLarge } from '../digest.ts';
import { emitFailure, isOutage, RuleFailure } from '../failures.ts';
import type { Host } from '../host.ts';
import { measuredQueue, retryLimitMs } from '../queues.ts';
import { isRuleRemoved, rulesOf, type WorkRule } from '../rules.ts';
import { confirm, needsTrigger, type Confirmation } from './confirm.ts';
import {
  CONFIRMED_ANNOTATION,
  GROUP_LABEL,
  groupOf,
  isCall,
  parseRecord,
  type PendingRecord,
  type PendingRequest,
  type TriggeredType,
  UPDATE_REQUESTS,
  WORK_LABEL,
  WORK_NAMES,
} from './record.ts';
import { readRequests, removeRecord, writeStatus } from './store.ts';
import { type Perform, type Steps, type Task, taskOf } from './task.ts';

// The API server gives up on a request after a minute, so one that is not stored by then never will be.
const MAX_STORING_MS = 65_000;
const FIRST_LOOK_MS = 15;
const MAX_LOOK_MS = 5000;
const FAILURES_BEFORE_STATUS = 3;
const MAX_MESSAGE_CHARACTERS = 4096;
// These fit in etcd beside the rest of a record.
const MAX_SAVED_STEPS = 20_000;
const UNPROVEN =
  'Thyra could not get the trigger when it was deleted, and has found no history that shows the deletion. ' +
  `Let it watch that kind, or, if the deletion happened, annotate this UpdateRequest with ${CONFIRMED_ANNOTATION}=true`;

/** What the leader knows of a record. It is saved in the record's status once the work has failed a few times. */
interface Progress {
  record: PendingRecord;
  readonly seenAt: number;
  readonly verdicts: Map<string, Confirmation>;
  readonly done: Set<string>;
  failures: number;
  /** The records that the watch had not yet shown when the change was first seen. */
  awaited?: string[];
  /** The message that the status shows. */
  shown: string | undefined;
}

/** One request of a record, during one pass over its group. */
interface Item<Type extends TriggeredType> {
  readonly progress: Progress;
  readonly request: PendingRequest;
  readonly owners: readonly WorkRule<Type>[];
}

interface Failure {
  readonly error: unknown;
  readonly owner?: WorkRule | undefined;
  readonly trigger?: Resource | undefined;
}

/** Carries out the records of one type of work for one term as leader. */
export class Processor<Type extends TriggeredType> {
  readonly #host: Host;
  readonly #session: Session;
  readonly #type: Type;
  readonly #perform: Perform<Type>;
  readonly #queue: WorkQueue;
  /** The records by group, and then by name. A group is about one trigger and policy, and is worked on in order. */
  readonly #groups = new Map<string, Map<string, Progress>>();

  constructor(host: Host, session: Session, type: Type, perform: Perform<Type>) {
    const groups = this.#groups;
    this.#host = host;
    this.#session = session;
    this.#type = type;
    this.#perform = perform;
    this.#queue = measuredQueue(host, session.signal, {
      name: WORK_NAMES[type],
      concurrency: 8,
      get maxRetryMs() {
        return retryLimitMs(groups.size);
      },
      work: (group) => this.#process(group),
    });
    const labelSelector = `${WORK_LABEL}=${WORK_NAMES[type]}`;
    void new Cache<PendingRecord>(
      session,
      { ...UPDATE_REQUESTS, namespace: host.namespace, labelSelector },
      { project: parseRecord, onChange: (_, record, previous) => this.#observe(record, previous) },
    ).ready;
  }

  /** Tries the records of some policies again without waiting out their back-off. */
  retry(isChanged: (policyKey: string) => boolean): void {
    for (const [group, records] of this.#groups) {
      if ([...records.values()].some(({ record }) => isChanged(record.spec.policyKey))) this.#queue.add(group);
    }
  }

  #observe(record: PendingRecord | undefined, previous: PendingRecord | undefined): void {
    const { name } = (record ?? previous)!;
    const group = groupOf(name);
    const records = this.#groups.get(group) ?? new Map<string, Progress>();
    const known = records.get(name);
    if (!record) {
      records.delete(name);
      if (records.size === 0) this.#groups.delete(group);
    } else if (known) {
      if (record.isVouchedFor && !known.record.isVouchedFor) this.#queue.add(group);
      known.record = record;
    } else {
      const { confirmed = [], done = [], retryCount = 0, message } = record.status;
      const verdicts = new Map(confirmed.map((uid): [string, Confirmation] => [uid, 'stored']));
      const progress = { record, seenAt: performance.now(), verdicts, done: new Set(done) };
      this.#groups.set(group, records.set(name, { ...progress, failures: retryCount, shown: message }));
      this.#queue.add(group, FIRST_LOOK_MS);
    }
  }

  async #process(group: string): Promise<void> {
    const records = new Map(Array.from(this.#groups.get(group)?.values() ?? [], (each) => [each, each.record]));
    const failures = new Map<Progress, Failure>();
    const waiting = new Set<Progress>();
    const items: Item<Type>[] = [];
    for (const progress of records.keys()) {
      try {
        const loaded = await this.#load(progress);
        if (loaded) items.push(...loaded);
        else waiting.add(progress);
      } catch (error) {
        failures.set(progress, { error });
      }
    }
    try {
      const live = await this.#confirm(group, inOrder(items));
      for (const item of items) {
        const { progress, owners } = item;
        if (verdictOf(item) === 'unknown') waiting.add(progress);
        if (verdictOf(item) === 'unproven')
          failures.set(progress, { error: new RuleFailure(UNPROVEN), owner: owners[0] });
      }
      // A request that lost to a rival is removed first. On its own, it would look like the one that was stored.
      for (const [progress, own] of groupBy(items, (item) => item.progress)) {
        const isMoot = (item: Item<Type>): boolean =>
          verdictOf(item) === 'never' && (live !== undefined || item.request.retracts.length === 0);
        if (own.every(isMoot) && (await removeRecord(this.#host, records.get(progress)!))) records.delete(progress);
      }
      await this.#carryOut(items, live, failures);
    } catch (error) {
      for (const { progress, owners } of items) failures.set(progress, { error, owner: owners[0] });
    }
    for (const [progress, record] of records) {
      const failure = failures.get(progress);
      if (failure) await this.#noteFailure(progress, failure);
      else if (!waiting.has(progress) && !(await removeRecord(this.#host, record))) waiting.add(progress);
    }
    if (waiting.size > 0) {
      // The longer a request has waited, the less likely it is to be stored.
      const age = performance.now() - Math.max(...Array.from(waiting, ({ seenAt }) => seenAt));
      this.#queue.add(group, Math.min(FIRST_LOOK_MS + age, MAX_LOOK_MS));
    }
    for (const { error } of failures.values()) throw error;
  }

  /** The requests of a record, with their rules. It gives undefined while its parts are still being written. */
  async #load(progress: Progress): Promise<Item<Type>[] | undefined> {
    const { policyKey } = progress.record.spec;
    const requests = await readRequests(this.#host, progress.record);
    if (!requests) return isOverdue(progress) ? [] : undefined;
    const items: Item<Type>[] = [];
    for (const request of requests) {
      const owners: WorkRule<Type>[] = [];
      for (const name of new Set([...request.rules, ...request.retracts])) {
        const owner = rulesOf(this.#host.policies(), this.#type).get(`${policyKey}/${name}`);
        if (owner) owners.push(owner);
        else if (!(await isRuleRemoved(this.#host, policyKey, this.#type, name))) {
          throw new Error('the rule is not loaded yet, or does not compile');
        }
      }
      items.push({ progress, request, owners });
    }
    return items;
  }

  /** Decides which requests were stored, and gives the trigger if it still exists. */
  async #confirm(group: string, items: readonly Item<Type>[]): Promise<Resource | undefined> {
    const { cluster } = this.#host;
    const trigger = items[0]?.progress.record.spec.resource;
    if (!trigger) return undefined;
    if (items.every(({ owners }) => owners.length === 0)) {
      for (const { progress, request } of items) progress.verdicts.set(request.admission.uid, 'never');
      return undefined;
    }
    const siblings = items.map(({ request }) => request);
    const live = siblings.some(needsTrigger) ? await cluster.read(trigger) : undefined;
    const isStrict = items.some(({ owners }) => owners.some(({ reads }) => reads.requester));
    const found = new Map<Item<Type>, Confirmation>();
    for (const item of items.filter((each) => ['unknown', 'unproven'].includes(verdictOf(each)))) {
      const verdict = await confirm(cluster, item.request, { trigger, live, siblings, isStrict });
      found.set(item, verdict === 'unknown' && isOverdue(item.progress) ? 'never' : verdict);
    }
    const stored = items.filter((item) => (found.get(item) ?? verdictOf(item)) === 'stored');
    const contested = stored.filter((item) => found.has(item) && item.request.admission.operation !== 'CREATE');
    // All deletions look alike once the trigger is gone, so only a rival's record can show that this one was denied.
    const mayHaveRival = ({ request }: Item<Type>): boolean =>
      isStrict || (request.admission.operation === 'DELETE' && request.rules.length > 0);
    if (contested.some(mayHaveRival)) {
      const unseen = await this.#unseenRecords(group, items);
      const mustWait = contested.filter(({ progress }) =>
        (progress.awaited ??= unseen).some((name) => unseen.includes(name)),
      );
      const changes = new Set(mustWait.map(changeOf));
      for (const item of contested) if (changes.has(changeOf(item))) found.delete(item);
    }
    // If several requests ask for the same change, the last was stored, since none is recorded after the change.
    for (const rivals of groupBy(stored, changeOf).values()) {
      const winner = rivals.find((item) => verdictOf(item) === 'stored') ?? rivals.at(-1);
      for (const item of rivals) if (item !== winner && found.has(item)) found.set(item, 'never');
    }
    for (const [{ progress, request }, verdict] of found) progress.verdicts.set(request.admission.uid, verdict);
    return live?.metadata?.uid === trigger.uid ? live : undefined;
  }

  /** The watch of records may trail the change of a trigger, and so miss a rival. */
  async #unseenRecords(group: string, items: readonly Item<Type>[]): Promise<string[]> {
    const { namespace } = this.#host;
    const collection = { ...UPDATE_REQUESTS, namespace, labelSelector: `${GROUP_LABEL}=${group}`, metadataOnly: true };
    const seen = new Set(items.map(({ progress }) => progress.record.name));
    for (const { record, failures } of this.#groups.get(group)?.values() ?? []) if (failures) seen.add(record.name);
    return (await this.#session.api.list(collection))
      .map(({ metadata }) => metadata?.name ?? '')
      .filter((name) => !seen.has(name));
  }

  async #carryOut(items: Item<Type>[], live: Resource | undefined, failures: Map<Progress, Failure>): Promise<void> {
    const stored = items.filter((item) => verdictOf(item) === 'stored');
    const effects = new Map<Item<Type>, string>();
    for (const item of stored) effects.set(item, await effectOf(item));
    const latest = new Map(stored.map((item) => [effects.get(item), item]));
    // While a rule lacks a right or the API server is away, its later requests wait, so that they keep their order.
    const blocked = new Map<WorkRule<Type>, Failure>();
    for (const item of items) {
      const { progress, request, owners } = item;
      const verdict = verdictOf(item);
      // A request that keeps failing gives way to a later one with the same effect, so that they do not pile up.
      const isReplaced = verdict === 'stored' && progress.failures > 0 && latest.get(effects.get(item)) !== item;
      if (verdict === 'unknown' || isReplaced) continue;
      for (const owner of owners) {
        const key = `${request.admission.uid} ${owner.rule.name}`;
        const task = taskOf(owner, progress.record.spec.resource, request, live, verdict === 'stored');
        if (!task || progress.done.has(key)) continue;
        const failure = blocked.get(owner) ?? (await this.#attempt(task, stepsOf(progress, key)));
        // An unproven request has only retracted, and its rule may still have to run.
        if (!failure && verdict !== 'unproven') progress.done.add(key);
        if (failure && !failures.has(progress)) failures.set(progress, failure);
        if (failure && (isOutage(failure.error) || hasStatus(failure.error, 403))) blocked.set(owner, failure);
      }
    }
  }

  async #attempt(task: Task<Type>, steps: Steps): Promise<Failure | undefined> {
    this.#session.signal.throwIfAborted();
    return this.#perform(task, steps).then(
      () => undefined,
      (error: unknown) => ({ error, owner: task, trigger: task.trigger }),
    );
  }

  async #noteFailure(progress: Progress, { error, owner, trigger }: Failure): Promise<void> {
    const host = this.#host;
    this.#session.signal.throwIfAborted();
    const retryCount = ++progress.failures;
    const reason = messageOf(error).slice(0, MAX_MESSAGE_CHARACTERS);
    const message = owner?.rule.name ? `rule ${owner.rule.name}: ${reason}` : reason;
    const isNews = message !== progress.shown;
    const confirmed = [...progress.verdicts].flatMap(([uid, verdict]) => (verdict === 'stored' ? [uid] : []));
    const done = [...progress.done].slice(0, MAX_SAVED_STEPS);
    // An unchanged status is written ever more rarely.
    if (retryCount < FAILURES_BEFORE_STATUS || !(isNews || Number.isInteger(Math.log2(retryCount)))) {
      const isSaved = done.length === (progress.record.status.done?.length ?? 0);
      return isSaved ? undefined : writeStatus(host, progress.record.name, { confirmed, done });
    }
    if (owner && progress.shown === undefined) {
      emitFailure(host, WORK_NAMES[this.#type], owner, error, trigger);
      if (trigger) await outboxOf(host).add(trigger, [resultOf(owner, { status: 'error', message: reason })]);
    }
    await writeStatus(host, progress.record.name, { state: 'Failed', message, retryCount, confirmed, done });
    progress.shown = message;
  }
}

function verdictOf({ progress, request, owners }: Item<TriggeredType>): Confirmation {
  const hasLostItsRules = owners.length === 0 && request.rules.length + request.retracts.length > 0;
  if (hasLostItsRules) return 'never';
  const found = progress.verdicts.get(request.admission.uid) ?? 'unknown';
  return request.isConfirmed || (found === 'unproven' && progress.record.isVouchedFor) ? 'stored' : found;
}

function stepsOf({ done }: Progress, task: string): Steps {
  return { has: (step) => done.has(digest([task, step])), add: (step) => done.add(digest([task, step])) };
}

function isOverdue({ seenAt }: Progress): boolean {
  return performance.now() - seenAt > MAX_STORING_MS;
}

/** Sorts requests as the trigger went through them. Replicas' clocks may differ, so versions count before times. */
function inOrder<Type extends TriggeredType>(items: Item<Type>[]): Item<Type>[] {
  const versionOf = ({ request: { admission, supersedes } }: Item<Type>): number =>
    admission.operation === 'DELETE' ? Number.MAX_VALUE : Number(supersedes) || 0;
  const timeOf = ({ request }: Item<Type>): number => request.evidence?.recordedAt ?? 0;
  return items.sort((a, b) => versionOf(a) - versionOf(b) || timeOf(a) - timeOf(b));
}

/** Is equal for requests of which at most one can have been stored. */
function changeOf({ request }: Item<TriggeredType>): unknown {
  const { admission, evidence, supersedes } = request;
  if (!evidence || !needsTrigger(request)) return request;
  return [admission.operation, supersedes, evidence.podUid, isCall(admission) && admission.subResource].join();
}

/** Is equal for requests that the rules cannot tell apart, since they run on the trigger as it is stored now. */
function effectOf({
  request: { admission, rules, retracts, onlyAdopts },
  owners,
}: Item<TriggeredType>): Promise<string> {
  const { operation, subResource, object, oldObject, userInfo } = admission;
  const user = owners.some(({ reads }) => reads.requester) && userInfo;
  return digestLarge([operation, subResource, object, oldObject, user, rules, retracts, onlyAdopts]);
}
