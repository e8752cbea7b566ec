import { hasStatus } from '../../cluster/api-error.ts';
import { pause } from '../../cluster/timing.ts';
import type { WorkQueue } from '../../cluster/work-queue.ts';
import type { Result } from '../../engine/evaluation.ts';
import type { PolicySet } from '../../engine/policy-set.ts';
import type { ReportRow } from '../../engine/report.ts';
import { kindOf, type Resource } from '../../kube/resource.ts';
import { type ObjectReference, referenceTo } from '../events/event.ts';
import { type Host, oncePerServer } from '../framework/host.ts';
import { measuredQueue } from '../framework/queues.ts';
import { policyKey } from '../framework/rules.ts';
import { unitOf } from './rows.ts';
import { canOwnReport } from './settings.ts';
import { type ReportStore, reportStore } from './store.ts';

const MAX_WAITING = 5000;
const MAX_BATCHES = 8;
const MAX_ATTEMPTS = 7;
const SETTLE_MS = 300;
// With the concurrency, this holds report writing to 100 resources a second, however fast admission runs.
const PACE_MS = 40;
const CONCURRENCY = 4;

/** Says whether the write that some results are about has been stored. Undefined is "not yet". */
export type StoredTest = (live: Resource | undefined) => boolean | undefined;

interface Batch {
  readonly subject: ObjectReference;
  readonly isStored: StoredTest;
  readonly units: { unit: string; policy: string; rows: ReportRow[] }[];
}

/** Holds results until they are merged into reports. All that gather for one resource cost one write. */
class Outbox {
  readonly #host: Host;
  readonly #store: ReportStore;
  readonly #waiting = new Map<string, Batch[]>();
  readonly #queue: WorkQueue;

  constructor(host: Host) {
    this.#host = host;
    this.#store = reportStore(host);
    this.#queue = measuredQueue(host, host.signal, {
      name: 'reports',
      concurrency: CONCURRENCY,
      maxKeys: MAX_WAITING,
      maxAttempts: MAX_ATTEMPTS,
      work: (key) => this.#send(key).finally(() => pause(PACE_MS, host.signal)),
      onFailure: (key, _, attempts) => attempts >= MAX_ATTEMPTS && this.#waiting.delete(key),
    });
  }

  /** Queues results about a resource that is known to be stored. */
  add(resource: Resource, results: readonly Result[]): void {
    const subject = referenceTo(resource);
    const reported = results.filter((result) => this.#store.reports(result));
    const type = this.#host.cluster.discovery.current.findKind(kindOf(resource));
    if (!subject.uid || !type || !canOwnReport(type) || reported.length === 0) return;
    this.addUnconfirmed(subject, reported, (live) => live?.metadata?.uid === subject.uid);
  }

  addUnconfirmed(subject: ObjectReference, results: readonly Result[], isStored: StoredTest): void {
    const key = `${subject.apiVersion} ${subject.kind} ${subject.namespace ?? ''} ${subject.name}`;
    if (!this.#queue.add(key, SETTLE_MS)) return;
    const units = new Map<string, Batch['units'][number]>();
    for (const result of results) {
      const unit = unitOf(result);
      if (!units.has(unit)) units.set(unit, { unit, policy: policyKey(result.policy), rows: [] });
      units.get(unit)?.rows.push(...this.#store.rowsOf([result]));
    }
    const batch = { subject, isStored, units: [...units.values()] };
    // When too many batches wait, one that this batch wholly replaces is dropped first.
    const earlier = this.#waiting.get(key) ?? [];
    const spare =
      earlier.length < MAX_BATCHES
        ? undefined
        : (earlier.find((old) => old.units.every(({ unit }) => units.has(unit))) ?? earlier[0]);
    this.#waiting.set(key, [...earlier.filter((old) => old !== spare), batch]);
  }

  async #send(key: string): Promise<void> {
    const batches = this.#waiting.get(key) ?? [];
    const subject = batches.at(-1)?.subject;
    if (!subject) return;
    const live = await this.#read(subject);
    const verdicts = batches.map((batch) =>
      live === 'unreadable' ? batch.subject.uid === subject.uid : batch.isStored(live),
    );
    const uid = live === 'unreadable' ? subject.uid : live?.metadata?.uid;
    const policies = policyKeysOf(this.#host.policies());
    const stored = batches.filter((_, at) => verdicts[at]).flatMap((batch) => batch.units);
    const latest = new Map(stored.filter(({ policy }) => policies.has(policy)).map(({ unit, rows }) => [unit, rows]));
    if (uid && latest.size > 0) {
      await this.#store.write(
        { ...subject, uid },
        { units: new Set(latest.keys()), rows: [...latest.values()].flat() },
      );
    }
    const done = new Set(batches.filter((_, at) => verdicts[at] !== undefined));
    const left = (this.#waiting.get(key) ?? []).filter((batch) => !done.has(batch));
    if (left.length > 0) this.#waiting.set(key, left);
    else this.#waiting.delete(key);
    if (verdicts.includes(undefined)) this.#queue.add(key, 4 * SETTLE_MS);
  }

  // If the server may not read the resource, it writes the report anyway. The garbage collector removes a stray report.
  async #read(subject: ObjectReference): Promise<Resource | undefined | 'unreadable'> {
    try {
      return await this.#host.cluster.read(subject);
    } catch (error) {
      if (hasStatus(error, 403, 405)) return 'unreadable';
      throw error;
    }
  }
}

const policyKeys = new WeakMap<PolicySet, Set<string>>();

function policyKeysOf(set: PolicySet): Set<string> {
  if (!policyKeys.has(set)) policyKeys.set(set, new Set(set.policies.map(policyKey)));
  return policyKeys.get(set)!;
}

export const outboxOf = oncePerServer((host) => new Outbox(host));
