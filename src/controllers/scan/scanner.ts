// The background scan judges stored resources and keeps their reports current. `ScanPlan` says which rules cover which
// types, a `TypeScan` lists and watches one type, and the replicas divide the resources among themselves.
import { Cache } from '../../cluster/cache.ts';
import { NAMESPACES } from '../../cluster/core-types.ts';
import { Membership } from '../../cluster/membership.ts';
import { every, pause } from '../../cluster/timing.ts';
import type { WorkQueue } from '../../cluster/work-queue.ts';
import type { ApiResource } from '../../kube/discovery.ts';
import { quickDigest } from '../framework/digest.ts';
import { type Host, backgroundIntervalMs } from '../framework/host.ts';
import { noteLoss } from '../reports/lost-rows.ts';
import { outboxOf } from '../reports/outbox.ts';
import { reportStore } from '../reports/store.ts';
import { measuredQueue, sessionOf } from '../framework/queues.ts';
import { checkScanRights } from '../framework/rights.ts';
import { Namespaces } from './namespaces.ts';
import { NativePolicies } from './native-policies.ts';
import { ScanPlan } from './plan.ts';
import { removeStaleRows } from './stale-rows.ts';
import { TypeScan } from './type-scan.ts';

// A scan waits for changes to settle, since policies come in bursts and replicas start together.
const SETTLE_MS = 1000;
const MAX_SETTLING_MS = 10_000;
const CHANGE_SETTLE_MS = 200;
// Past either of these, the resource's kind is scanned whole.
const MAX_CHANGES = 10_000;
const MAX_CHANGE_ATTEMPTS = 5;
const MAX_RETRY_MS = 300_000;
const MAX_TIMER_MS = 86_400_000;
const STALE_ROWS = 'stale rows';

export function startScanner(host: Host): void {
  if (reportStore(host).settings.types) new Scanner(host).start();
}

/** Scans this replica's share of the resources when policies, resources or replicas change, and on the interval. */
class Scanner {
  readonly #host: Host;
  readonly #scans = new Map<string, TypeScan>();
  readonly #passes: WorkQueue;
  readonly #changes: WorkQueue;
  readonly #plans: WorkQueue;
  readonly #members: Membership;
  readonly #native: NativePolicies;
  readonly #plan: ScanPlan;
  /** Where stale rows are to be looked for. */
  #stale = new Namespaces();
  /** The namespaces whose labels have changed, and so may have come under other rules. */
  #relabelled = new Namespaces();
  #lastChange = 0;

  constructor(host: Host) {
    const { signal, namespace, name, identity, leaseSeconds } = host;
    this.#host = host;
    const store = reportStore(host);
    const isScanning = host.flags.backgroundScan !== false;
    this.#plan = new ScanPlan([], host.cluster.discovery.current, (rule) => store.reports(rule), isScanning);
    store.coverage = { units: this.#plan.units, watches: (type) => this.#scans.get(type)?.isWatching === true };
    this.#plans = measuredQueue(host, signal, { name: 'scan-plan', work: async () => this.#replan() });
    this.#passes = measuredQueue(host, signal, {
      name: 'scan',
      maxRetryMs: MAX_RETRY_MS,
      work: (type) => this.#pass(type),
    });
    this.#changes = measuredQueue(host, signal, {
      name: 'scan-changes',
      concurrency: 4,
      maxKeys: MAX_CHANGES,
      maxAttempts: MAX_CHANGE_ATTEMPTS,
      work: async (item) => {
        const [type = '', key = ''] = item.split(/ (.*)/);
        await this.#scans.get(type)?.rescan(key);
      },
      onFailure: (item, _, attempts) => attempts === MAX_CHANGE_ATTEMPTS && this.#rescanAll(item.split(' ')[0] ?? ''),
    });
    this.#native = new NativePolicies(host, () => this.#plans.add('', CHANGE_SETTLE_MS));
    this.#members = new Membership(
      sessionOf(host, signal),
      { namespace, name: `${name}-scan`, identity, leaseSeconds },
      (previous) => {
        this.#lastChange = performance.now();
        for (const scan of this.#scans.values()) scan.requestGainedSince(previous);
        this.#requestStale(undefined);
      },
      { own: () => String(outboxOf(host).safeUntil), died: (note) => noteLoss(host, Number(note)) },
    );
  }

  start(): void {
    const host = this.#host;
    checkScanRights(host, (rule) => this.#plan.scans(rule));
    host.onStop(() => this.#members.left);
    host.onPolicies(() => this.#plans.add(''));
    host.cluster.discovery.onChange(() => this.#plans.add(''), host.signal);
    if (host.flags.backgroundScan !== false) this.#followNamespaces();
    this.#replan();
    this.#requestStale(undefined);
    const scanAll = (): void => {
      for (const scan of this.#scans.values()) scan.requestAll();
      this.#requestStale(undefined);
    };
    every(backgroundIntervalMs(host), host.signal, scanAll);
    host.inCharge.onChange((isInCharge) => isInCharge && scanAll());
  }

  #followNamespaces(): void {
    void new Cache<string>(
      sessionOf(this.#host, this.#host.signal),
      { ...NAMESPACES, metadataOnly: true },
      {
        project: (namespace) => quickDigest(namespace, namespace.metadata?.labels),
        onChange: (name, labels, before) => {
          if (!labels || !before || labels === before) return;
          this.#relabelled.add([name]);
          this.#plans.add('', CHANGE_SETTLE_MS);
        },
      },
    ).ready;
  }

  async #pass(type: string): Promise<void> {
    const host = this.#host;
    await this.#members.ready;
    await this.#settled();
    if (type !== STALE_ROWS) return this.#scans.get(type)?.run();
    if (!this.#native.synced) throw new Error('native admission policies are not loaded yet');
    const stale = this.#stale;
    this.#stale = new Namespaces();
    try {
      await removeStaleRows(host, sessionOf(host, host.signal), (key) => this.#members.owns(key), this.#plan, stale);
    } catch (error) {
      this.#stale.add(stale.names);
      throw error;
    }
  }

  #requestStale(namespaces: Iterable<string> | undefined): void {
    this.#stale.add(namespaces);
    this.#passes.add(STALE_ROWS, SETTLE_MS);
  }

  async #settled(): Promise<void> {
    const latest = performance.now() + MAX_SETTLING_MS;
    const remaining = (): number => Math.min(this.#lastChange + SETTLE_MS, latest) - performance.now();
    while (remaining() > 0 && !this.#host.signal.aborted) await pause(remaining(), this.#host.signal);
  }

  #replan(): void {
    this.#lastChange = performance.now();
    const host = this.#host;
    const { rescans, stale } = this.#plan.update([host.policies(), this.#native.set], host.cluster.discovery.current);
    const untilExpiry = this.#plan.nextExpiry - Date.now() + 1;
    if (untilExpiry < Infinity) this.#plans.add('', Math.min(untilExpiry, MAX_TIMER_MS));
    if (!stale.isEmpty) this.#requestStale(stale.names);
    const { types } = this.#plan;
    for (const [type, scan] of this.#scans) {
      if (types.get(type)?.row.version === scan.row.version) continue;
      scan.stop();
      this.#scans.delete(type);
    }
    for (const [type, rescan] of rescans) this.#scans.get(type)?.request(rescan);
    const relabelled = { units: this.#plan.units, namespaces: this.#relabelled };
    this.#relabelled = new Namespaces();
    for (const scan of this.#scans.values())
      if (scan.row.namespaced && !relabelled.namespaces.isEmpty) scan.request(relabelled);
    for (const [type, { row }] of types) if (!this.#scans.has(type)) this.#scans.set(type, this.#startScan(type, row));
  }

  #startScan(type: string, row: ApiResource): TypeScan {
    return new TypeScan(this.#host, this.#plan, row, {
      owns: (key) => this.#members.owns(key),
      due: () => this.#passes.add(type, SETTLE_MS),
      changed: (key) => this.#changes.add(`${type} ${key}`, CHANGE_SETTLE_MS) || this.#rescanAll(type),
    });
  }

  #rescanAll(type: string): void {
    this.#scans.get(type)?.requestAll();
  }
}
