import { tolerate } from '../../../cluster/api-error.ts';
import { Cache } from '../../../cluster/cache.ts';
import type { Session } from '../../../cluster/session.ts';
import { every } from '../../../cluster/timing.ts';
import type { WorkQueue } from '../../../cluster/work-queue.ts';
import type { Resource } from '../../../kube/resource.ts';
import { messageOf } from '../../../values/errors.ts';
import type { Host } from '../host.ts';
import { outboxOf } from '../../reports/outbox.ts';
import { resultOf } from '../../reports/rows.ts';
import { emitFailure, isRefusal } from '../failures.ts';
import { measuredQueue } from '../queues.ts';
import { rulesOf } from '../rules.ts';
import {
  isFleeting,
  type PendingRequest,
  type RecordSpec,
  specOfRecord,
  UPDATE_REQUESTS,
  WORK_LABEL,
} from './record.ts';
import type { Task, Work } from './work.ts';

// The API server gives up on a request after a minute, so one that is not stored by then never will be.
const MAX_STORING_MS = 65_000;
const MAX_POLICY_LAG_MS = 5000;
const FIRST_LOOK_MS = 15;
const MAX_LOOK_MS = 5000;
const FLEETING_DELAY_MS = 200;
const FAILURES_BEFORE_EVENT = 3;
const MAX_REFUSALS = 12;
const OVERFLOW_CHECK_MS = 10_000;
const UNREADABLE: Resource = {};

/** What this term has learnt of a request. All of it may be lost. */
interface Progress {
  readonly seenAt: number;
  /** These two are by the name of a rule. */
  readonly done: Set<string>;
  readonly failures: Map<string, number>;
}

/** Carries out the records of one kind of work for one term, and removes each when it is done. */
export class Processor {
  readonly #host: Host;
  readonly #session: Session;
  readonly #work: Work;
  readonly #perform: (task: Task) => Promise<void>;
  readonly #queue: WorkQueue;
  /** By the name of a record, then by the UID of a request. */
  readonly #progress = new Map<string, Map<string, Progress>>();

  constructor(host: Host, session: Session, work: Work) {
    this.#host = host;
    this.#session = session;
    this.#work = work;
    this.#perform = work.lead(session);
    this.#queue = measuredQueue(host, session.signal, {
      name: work.name,
      concurrency: 8,
      work: (name) => this.#process(name),
    });
  }

  start(): void {
    const labelSelector = `${WORK_LABEL}=${this.#work.name}`;
    const records = new Cache<string>(
      this.#session,
      { ...UPDATE_REQUESTS, namespace: this.#host.namespace, labelSelector, metadataOnly: true },
      {
        project: ({ metadata }) => metadata?.name,
        onChange: (_, name, gone) => (name ? this.#queue.add(name, FIRST_LOOK_MS) : this.#progress.delete(gone ?? '')),
      },
    );
    let drops = 0;
    every(OVERFLOW_CHECK_MS, this.#session.signal, () => {
      if (this.#queue.drops === drops) return;
      drops = this.#queue.drops;
      for (const name of records.values()) this.#queue.add(name, OVERFLOW_CHECK_MS);
    });
  }

  async #process(name: string): Promise<void> {
    const { api } = this.#session;
    const address = { ...UPDATE_REQUESTS, namespace: this.#host.namespace, name };
    const record = await api.get(address);
    if (!record) return void this.#progress.delete(name);
    const spec = specOfRecord(record);
    const known = this.#progress.get(name);
    const fresh = (): Progress => ({ seenAt: performance.now(), done: new Set(), failures: new Map() });
    const progress = new Map(spec.requests.map(({ admission: { uid } }) => [uid, known?.get(uid) ?? fresh()]));
    this.#progress.set(name, progress);
    const live = spec.requests.every(({ admission }) => isFleeting(admission))
      ? undefined
      : await this.#readTrigger(spec);
    const outcomes = [];
    for (const request of spec.requests)
      outcomes.push(await this.#advance(spec, request, live, progress.get(request.admission.uid)!));
    const failure = outcomes.find((outcome) => typeof outcome === 'object');
    if (failure) throw failure.error;
    if (outcomes.includes('waiting')) {
      // The longer a request has waited, the less likely it is to be stored.
      const age = performance.now() - Math.max(...Array.from(progress.values(), ({ seenAt }) => seenAt));
      this.#queue.add(name, Math.min(FIRST_LOOK_MS + age, MAX_LOOK_MS));
      return;
    }
    // A request that was added meanwhile changes the version, and brings the record back here.
    await tolerate(
      api.delete(address, { preconditions: { resourceVersion: record.metadata?.resourceVersion ?? '' } }),
      409,
    );
  }

  async #readTrigger({ resource }: RecordSpec): Promise<Resource | undefined> {
    const live = await this.#host.cluster.read(resource).catch((error: unknown) => {
      if (!isRefusal(error)) throw error;
      this.#host.log.warn({ ...resource, error: messageOf(error) }, 'a trigger cannot be read');
      return UNREADABLE;
    });
    return live === UNREADABLE || live?.metadata?.uid === resource.uid ? live : undefined;
  }

  async #advance(
    spec: RecordSpec,
    request: PendingRequest,
    live: Resource | undefined,
    progress: Progress,
  ): Promise<'done' | 'waiting' | { error: unknown }> {
    const age = performance.now() - progress.seenAt;
    const names = [...new Set([...request.rules, ...request.retracts])].filter((name) => !progress.done.has(name));
    if (names.length === 0) return 'done';
    const rules = rulesOf(this.#host.policies(), this.#work.phase);
    const owners = names.flatMap((name) => rules.get(`${spec.policyKey}/${name}`) ?? []);
    if (owners.length < names.length && age < MAX_POLICY_LAG_MS) return 'waiting';
    const stored =
      live === UNREADABLE && !isFleeting(request.admission) ? 'unknown' : storedForm(spec, request, live, age);
    if (stored === 'never') return 'done';
    if (stored === 'unknown') {
      if (age < MAX_STORING_MS) return 'waiting';
      const unreadable = `cannot get the trigger ${spec.resource.kind} ${spec.resource.name}`;
      if (live === UNREADABLE) for (const owner of owners) emitFailure(this.#host, this.#work.name, owner, unreadable);
      return 'done';
    }
    let failure: { error: unknown } | undefined;
    for (const owner of owners) {
      const { name } = owner.rule;
      const task = {
        ...owner,
        ...stored,
        supersedes: request.supersedes,
        runs: request.rules.includes(name),
        retracts: request.retracts.includes(name),
      };
      const failed = await this.#attempt(task, progress);
      failure ??= failed;
    }
    return failure ?? 'done';
  }

  async #attempt(task: Task, progress: Progress): Promise<{ error: unknown } | undefined> {
    const key = task.rule.name;
    this.#session.signal.throwIfAborted();
    try {
      await this.#perform(task);
    } catch (error) {
      const failures = (progress.failures.get(key) ?? 0) + 1;
      progress.failures.set(key, failures);
      if (failures === FAILURES_BEFORE_EVENT) {
        emitFailure(this.#host, this.#work.name, task, error, task.trigger);
        outboxOf(this.#host).add(task.trigger, [resultOf(task, { status: 'error', message: messageOf(error) })]);
      }
      if (!isRefusal(error) || failures < MAX_REFUSALS) return { error };
      this.#queue.drops++;
    }
    progress.done.add(key);
    return undefined;
  }
}

/** The request with its trigger as stored, once the cluster shows that the request went through. */
function storedForm(
  { resource }: RecordSpec,
  { admission, supersedes }: PendingRequest,
  live: Resource | undefined,
  age: number,
): Pick<Task, 'admission' | 'trigger'> | 'unknown' | 'never' {
  if (isFleeting(admission))
    return age < FLEETING_DELAY_MS ? 'unknown' : { admission, trigger: admission.object ?? {} };
  if (admission.operation === 'DELETE') {
    const { apiVersion, kind, ...metadata } = resource;
    const trigger = admission.oldObject ?? { apiVersion, kind, metadata };
    return live && !live.metadata?.deletionTimestamp ? 'unknown' : { admission, trigger };
  }
  if (!live) return admission.operation === 'CREATE' ? 'unknown' : 'never';
  if (live.metadata?.resourceVersion === supersedes) return 'unknown';
  const oldObject = admission.operation === 'UPDATE' ? (admission.oldObject ?? admission.object ?? live) : null;
  return { admission: { ...admission, object: admission.object ?? live, oldObject }, trigger: live };
}
