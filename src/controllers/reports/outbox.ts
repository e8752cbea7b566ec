import { setTimeout as sleep } from 'node:timers/promises';
import { Counter } from 'prom-client';
import { hasStatus } from '../../cluster/api-error.ts';
import { UnknownKindError } from '../../cluster/discovery.ts';
import { pause } from '../../cluster/timing.ts';
import type { WorkQueue } from '../../cluster/work-queue.ts';
import type { Result } from '../../engine/evaluation.ts';
import type { PolicySet } from '../../engine/policy-set.ts';
import { kindOf, type Resource } from '../../kube/resource.ts';
import { messageOf } from '../../values/errors.ts';
import { groupBy } from '../../values/group-by.ts';
import { type ObjectReference, referenceTo } from '../events/event.ts';
import { type Host, oncePerServer } from '../framework/host.ts';
import { KeyedLock, measuredQueue } from '../framework/queues.ts';
import { policyKey, type PolicyRule } from '../framework/rules.ts';
import { isBacklogFull, storeBatches } from './backlog.ts';
import { type Batch, wasStored } from './batch.ts';
import { History } from './history.ts';
import { requestRepair } from './lost-rows.ts';
import { type Revision, stamped, type StoredRow, timeOf, unitOf, unitOfRow, versionOf } from './rows.ts';
import { canOwnReport } from './settings.ts';
import { type ReportStore, reportStore } from './store.ts';
import { StuckWrites } from './stuck-writes.ts';

const SETTLE_MS = 300;
/** A batch that has had no turn by this age moves to the backlog, where a crash cannot lose it. */
const MAX_UNSAFE_MS = 1000;
const MOVE_EVERY_MS = 500;
const MAX_FLUSH_MS = 2000;
const MAX_ADOPTED = 5000;
/** Writes that keep failing may hold a quarter of the backlog's records. */
const MAX_STUCK_RECORDS = 100;
/** While the backlog is full, this many batches of the quietest namespaces wait in memory. */
const MAX_SPARED = 1000;
/** Only the last of many requests for the same rows matters, but some of the latest may yet be denied. */
const MAX_RIVALS = 8;
// With the concurrency, this holds a replica to 100 resources a second, however fast admission runs.
const PACE_MS = 40;
const CONCURRENCY = 4;

interface Waiting {
  readonly batch: Batch;
  /** For a batch from the backlog, these are all that its record holds. */
  readonly record?: readonly Batch[];
  /** This is set for a batch from the backlog, and is called when it no longer waits. */
  readonly done?: () => void;
  wasTried?: boolean;
}

/** Holds results until they are merged into reports. All that gather for one resource cost one write. */
class Outbox {
  readonly #host: Host;
  readonly #store: ReportStore;
  readonly #waiting = new Map<string, Waiting[]>();
  readonly #queue: WorkQueue;
  readonly #lock = new KeyedLock();
  readonly #stuck: StuckWrites;
  readonly #overflows: Counter;

  constructor(host: Host) {
    const waiting = this.#waiting;
    this.#host = host;
    this.#store = reportStore(host);
    this.#queue = measuredQueue(host, host.signal, {
      name: 'reports',
      concurrency: CONCURRENCY,
      work: async (key) => {
        // The backlog is worked off at full speed, or it could grow for ever.
        const isPaced = waiting.get(key)?.some(({ done }) => !done);
        await this.#sendOrSetAside(key);
        if (isPaced) await pause(PACE_MS, host.signal);
      },
    });
    this.#stuck = new StuckWrites(host, (key) => this.#send(key));
    this.#overflows = new Counter({
      name: 'thyra_report_overflows_total',
      help: 'Reviews whose rows found no room in the backlog, and were left to a repair.',
      registers: [host.registry],
    });
    void this.#keepSafe();
    host.onStop(() => this.#flush());
  }

  /** Whether it would take more from the backlog. Stuck batches do not count, or they would keep all others out. */
  get hasRoom(): boolean {
    return this.#adopted({ stuck: false }).length < MAX_ADOPTED;
  }

  /** A crash now would lose nothing from before this time. */
  get safeUntil(): number {
    return this.#unsafe().reduce((oldest, { batch }) => Math.min(oldest, batch.at), Date.now());
  }

  /** The rows of some results. They also replace the rows of the `cleared` rules. */
  contentOf(results: readonly Result[], cleared: readonly PolicyRule[] = []): Pick<Batch, 'units' | 'rows'> {
    const units = new Map([...results, ...cleared].map((each) => [unitOf(each), policyKey(each.policy)]));
    return { units: [...units], rows: this.#store.rowsOf(results) };
  }

  /**
   * Reports the results of background work. It writes them at once, so that the work's record outlives the write. If
   * that fails they wait here, since to repeat the work could repeat a patch.
   */
  async add(resource: Resource, results: readonly Result[]): Promise<void> {
    const subject = referenceTo(resource);
    const reported = results.filter((result) => this.#store.reports(result));
    const type = this.#host.cluster.discovery.current.findKind(kindOf(resource));
    if (!subject.uid || !type || !canOwnReport(type) || reported.length === 0) return;
    const key = this.#hold({ batch: { subject, at: Date.now(), ...this.contentOf(reported) } });
    await this.#sendOrSetAside(key);
  }

  queue(batch: Batch): void {
    this.#queue.add(this.#hold({ batch }), SETTLE_MS);
  }

  /** Takes batches from the backlog, and resolves when none of them waits any more. */
  adopt(batches: readonly Batch[]): Promise<unknown> {
    const adoptOne = (batch: Batch): Promise<void> =>
      new Promise((done) => this.#queue.add(this.#hold({ batch, record: batches, done })));
    return Promise.all(batches.map(adoptOne));
  }

  #hold(entry: Waiting): string {
    const key = keyOf(entry.batch);
    const units = new Set(entry.batch.units.map(([unit]) => unit));
    const all = [...(this.#waiting.get(key) ?? []), entry].sort((a, b) => a.batch.at - b.batch.at);
    const rivals = all.filter(
      ({ batch }) => batch.at <= entry.batch.at && batch.units.every(([unit]) => units.has(unit)),
    );
    this.#waiting.set(key, all);
    if (rivals.length > MAX_RIVALS) this.#release(rivals[0]!.batch);
    return key;
  }

  #release(batch: Batch): void {
    const key = keyOf(batch);
    const all = this.#waiting.get(key) ?? [];
    const left = all.filter((each) => each.batch !== batch);
    all.find((each) => each.batch === batch)?.done?.();
    if (left.length > 0) this.#waiting.set(key, left);
    else this.#waiting.delete(key);
  }

  async #sendOrSetAside(key: string): Promise<void> {
    const [first] = this.#waiting.get(key) ?? [];
    if (!first) return;
    const setAside = (): void => this.#stuck.add(namespaceOf(first), key);
    if (this.#stuck.holds(namespaceOf(first))) setAside();
    else await this.#send(key).catch(setAside);
  }

  #send(key: string): Promise<void> {
    return this.#lock.run(key, async () => {
      const entries = this.#waiting.get(key) ?? [];
      for (const entry of entries) entry.wasTried = true;
      const batches = entries.map(({ batch }) => batch);
      if (batches.length === 0) return;
      const { subject } = batches.findLast((batch) => batch.subject.uid) ?? batches[0]!;
      const read = await this.#read(subject);
      const live = read === 'unreadable' ? undefined : read;
      const uid = read === 'unreadable' ? subject.uid : live?.metadata?.uid;
      const history = live && new History(this.#host.cluster, live);
      const verdicts = await Promise.all(
        batches.map(async (batch) => (read === 'unreadable' ? batch.subject.uid === uid : wasStored(batch, history))),
      );
      const stored = batches.filter((_, at) => verdicts[at]);
      const revision = revisionOf(stored, policyKeysOf(this.#host.policies()), live?.metadata?.resourceVersion);
      if (uid && revision) await this.#store.write({ ...subject, uid }, revision);
      for (const [at, batch] of batches.entries()) if (verdicts[at] !== undefined) this.#release(batch);
      // The longer a request has waited, the less likely it is to be stored.
      const latest = batches.findLast((_, at) => verdicts[at] === undefined);
      if (latest) this.#queue.add(key, SETTLE_MS + Date.now() - latest.at);
    });
  }

  // If the server may not read the resource, it writes the report anyway. The garbage collector removes a stray report.
  async #read(subject: ObjectReference): Promise<Resource | undefined | 'unreadable'> {
    try {
      return await this.#host.cluster.read(subject);
    } catch (error) {
      if (hasStatus(error, 403, 405)) return 'unreadable';
      // A proxy in front of the API server may refuse a long name.
      if (error instanceof UnknownKindError || hasStatus(error, 400, 414, 431)) return undefined;
      throw error;
    }
  }

  #unsafe(): Waiting[] {
    return [...this.#waiting.values()].flat().filter(({ done }) => !done);
  }

  #adopted({ stuck }: { stuck: boolean }): Waiting[] {
    const found: Waiting[] = [];
    for (const [key, entries] of this.#waiting)
      for (const entry of entries)
        if (entry.done && this.#stuck.isStuck(namespaceOf(entry), key) === stuck) found.push(entry);
    return found;
  }

  /** A batch whose write fails stays here, where later ones replace it. In the backlog they would pile up without end. */
  async #keepSafe(): Promise<void> {
    const { signal } = this.#host;
    for (await pause(MOVE_EVERY_MS, signal); !signal.aborted; await pause(MOVE_EVERY_MS, signal)) {
      const latest = Date.now() - MAX_UNSAFE_MS;
      const overdue = this.#unsafe().filter(({ batch, wasTried }) => !wasTried && batch.at < latest);
      await this.#moveToBacklog(overdue, MAX_SPARED);
      await this.#freeRecords();
    }
  }

  /** If stuck batches hold too much of the backlog, the namespace that holds the most gives way. */
  async #freeRecords(): Promise<void> {
    const stuck = this.#adopted({ stuck: true });
    const recordsOf = (entries: Waiting[]): number => new Set(entries.map(({ record }) => record)).size;
    if (recordsOf(stuck) <= MAX_STUCK_RECORDS) return;
    const shares = [...groupBy(stuck, namespaceOf)].map(([name, own]) => ({ name, own, records: recordsOf(own) }));
    const { name, own } = shares.reduce((most, each) => (each.records > most.records ? each : most));
    await this.#leaveToRepair(own, name).catch((error: unknown) => this.#warnUnstored(error));
  }

  /** At shutdown, what cannot be written in a moment is left to the next leader. */
  async #flush(): Promise<void> {
    const keys = new Set(this.#unsafe().map(({ batch }) => keyOf(batch))).values();
    let isOver = false;
    const work = async (): Promise<void> => {
      for (const key of keys) if (!isOver) await this.#send(key).catch(() => undefined);
    };
    await Promise.race([
      Promise.all(Array.from({ length: CONCURRENCY }, work)),
      sleep(MAX_FLUSH_MS, undefined, { ref: false }),
    ]);
    isOver = true;
    await this.#moveToBacklog(this.#unsafe(), 0);
  }

  async #moveToBacklog(entries: readonly Waiting[], maxSpared: number): Promise<void> {
    const host = this.#host;
    const batches = entries.map(({ batch }) => batch);
    if (batches.length === 0) return;
    try {
      if (!(await isBacklogFull(host))) return await storeBatches(host, batches, (batch) => this.#release(batch));
      // A flood must not fill etcd, and must not cost other namespaces their rows.
      const quietestFirst = [...groupBy(entries, namespaceOf).values()].sort((a, b) => a.length - b.length).flat();
      if (entries.length > maxSpared) await this.#leaveToRepair(quietestFirst.slice(maxSpared));
    } catch (error) {
      this.#warnUnstored(error);
    }
  }

  /** Gives up some rows, but only once the cluster holds a record that has them repaired like those of a dead replica. */
  async #leaveToRepair(entries: readonly Waiting[], namespace?: string): Promise<void> {
    const oldest = entries.reduce((time, { batch }) => Math.min(time, batch.at), Infinity);
    await requestRepair(this.#host, oldest, namespace);
    for (const { batch } of entries) this.#release(batch);
    this.#overflows.inc(entries.length);
    this.#host.log.warn({ namespace, reviews: entries.length }, 'report rows found no room, and are left to a repair');
  }

  #warnUnstored(error: unknown): void {
    this.#host.log.warn({ error: messageOf(error) }, 'could not store the report rows that wait');
  }
}

function namespaceOf({ batch }: Waiting): string {
  return batch.subject.namespace ?? '';
}

function keyOf({ subject }: Batch): string {
  return `${subject.apiVersion} ${subject.kind} ${subject.namespace ?? ''} ${subject.name}`;
}

/** Each unit gets its rows from the last batch that has it, unless another replica has reported a later request. */
function revisionOf(batches: Batch[], policies: Set<string>, version: string | undefined): Revision | undefined {
  const latest = new Map<string, Batch>();
  for (const batch of batches)
    for (const [unit, policy] of batch.units) if (policies.has(policy)) latest.set(unit, batch);
  const rows = batches.flatMap((batch) => {
    const own = batch.rows.filter((row) => latest.get(unitOfRow(row)) === batch);
    return batch.write ? own.map((row) => stamped(row, batch.at, version)) : own;
  });
  const isNewer = (row: StoredRow): boolean => {
    const { at, write } = latest.get(unitOfRow(row))!;
    // Replicas' clocks may differ, so versions count before times.
    return timeOf(row) > at && !(Number(versionOf(row)) <= Number(write?.oldVersion));
  };
  return latest.size > 0 ? { units: latest, rows, isNewer } : undefined;
}

const policyKeys = new WeakMap<PolicySet, Set<string>>();

function policyKeysOf(set: PolicySet): Set<string> {
  if (!policyKeys.has(set)) policyKeys.set(set, new Set(set.policies.map(policyKey)));
  return policyKeys.get(set)!;
}

export const outboxOf = oncePerServer((host) => new Outbox(host));
