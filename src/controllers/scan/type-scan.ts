import { Counter, Histogram } from 'prom-client';
import { Cache, keyOf } from '../../cluster/cache.ts';
import type { Share } from '../../cluster/membership.ts';
import { storedRequest, typeKey } from '../../cluster/scan-types.ts';
import type { Session } from '../../cluster/session.ts';
import { childController } from '../../cluster/timing.ts';
import type { ApiResource } from '../../kube/discovery.ts';
import type { Resource } from '../../kube/resource.ts';
import { referenceTo } from '../events/event.ts';
import { type Host, oncePerServer } from '../framework/host.ts';
import { rowsDigest } from '../reports/rows.ts';
import { reportStore, SCANNED } from '../reports/store.ts';
import { digest } from '../framework/digest.ts';
import { sessionOf } from '../framework/queues.ts';
import { walk } from '../framework/walk.ts';
import { type ScannedType, ScanSelection } from './plan.ts';

export interface TypeScanEvents {
  owns(key: string): boolean;
  /** Asks the scanner to call `run`. */
  due(): void;
  /** Asks the scanner to call `rescan`. */
  changed(key: string): void;
}

/** Scans one type. It remembers a short digest of each resource, and never a body. */
export class TypeScan {
  #scanned: ScannedType;
  readonly #host: Host;
  readonly #events: TypeScanEvents;
  readonly #life: AbortController;
  readonly #session: Session;
  readonly #digests: Cache<string>;
  // The next run covers everything, or some rules, or the resources that this replica has gained from another.
  #due = { all: true, units: new Set<string>(), shares: [] as Share[] };

  constructor(host: Host, scanned: ScannedType, events: TypeScanEvents) {
    this.#host = host;
    this.#scanned = scanned;
    this.#events = events;
    this.#life = childController(host.signal);
    this.#session = sessionOf(host, this.#life.signal);
    this.#digests = new Cache(
      this.#session,
      { ...scanned.row, metadataOnly: true },
      {
        project: digestOf,
        onChange: (key, latest, previous) => {
          if (this.#digests.synced && latest && latest !== previous && events.owns(key)) events.changed(key);
        },
      },
    );
    // Only a scan that starts after the watch leaves no gap between them.
    void this.#digests.ready.then(events.due);
  }

  get row(): ApiResource {
    return this.#scanned.row;
  }

  get isWatching(): boolean {
    return this.#digests.synced;
  }

  update(scanned: ScannedType, changedUnits: ReadonlySet<string>): void {
    if (
      changedUnits.size === 0 &&
      scanned.rules.length === this.#scanned.rules.length &&
      scanned.rules.every(({ set }, at) => set === this.#scanned.rules[at]?.set)
    )
      return;
    this.#scanned = scanned;
    for (const unit of changedUnits) this.#due.units.add(unit);
    if (changedUnits.size > 0) this.#events.due();
  }

  requestAll(): void {
    this.#due.all = true;
    this.#events.due();
  }

  requestGainedSince(share: Share): void {
    if (!this.#due.all) this.#due.shares.push(share);
    this.#events.due();
  }

  stop(): void {
    this.#life.abort();
  }

  async run(): Promise<void> {
    const { all, units, shares } = this.#due;
    if (!this.isWatching || (!all && units.size === 0 && shares.length === 0)) return;
    this.#due = { all: false, units: new Set(), shares: [] };
    const finish = metricsOf(this.#host).seconds.startTimer({ resource: typeKey(this.row) });
    try {
      const reports = await this.#reportDigests();
      let some = { of: this.#scanned, selection: this.#select(units) };
      await walk(this.#session, this.row, async (resource) => {
        const key = keyOf(resource);
        if (!this.#events.owns(key)) return;
        if (some.of !== this.#scanned) some = { of: this.#scanned, selection: this.#select(units) };
        const isWhole = all || shares.some((owned) => !owned(key));
        const selection = isWhole ? this.#scanned.all : some.selection;
        if (selection.units.size > 0)
          await this.#scan(resource, selection, reports.get(resource.metadata?.uid ?? '') ?? null);
      });
    } catch (error) {
      this.#due.all = true;
      if (!this.#life.signal.aborted) throw error;
    }
    finish();
  }

  async rescan(key: string): Promise<void> {
    const [name = '', namespace] = key.split('/').reverse();
    const resource = await this.#session.api.get({ ...this.row, namespace, name });
    if (resource) await this.#scan(resource, this.#scanned.all, undefined);
  }

  #select(units: ReadonlySet<string>): ScanSelection {
    return new ScanSelection(this.#scanned.rules.filter(({ unit }) => units.has(unit)));
  }

  /** `reported` is the digest on the resource's report, null if it has none, and undefined if that is not known. */
  async #scan(resource: Resource, selection: ScanSelection, reported: string | null | undefined): Promise<void> {
    const host = this.#host;
    const store = reportStore(host);
    const scanned = this.#scanned;
    const { namespace = '', name = '', deletionTimestamp } = resource.metadata ?? {};
    if (deletionTimestamp) return;
    const isFiltered = host.flags.scanHonorsFilters && host.settings().filtersResource(this.row, '', namespace, name);
    const admission = storedRequest(this.row, resource);
    const results = isFiltered ? [] : await selection.evaluate(admission, host.ports);
    metricsOf(host).resources.inc({ resource: typeKey(this.row) });
    const rows = store.rowsOf(results);
    const isCurrent =
      reported === null ? rows.length === 0 : selection === scanned.all && reported === rowsDigest(rows);
    host.recordScan(admission, { results, patched: resource, traces: [] }, !isCurrent);
    if (!isCurrent) {
      await store.write(referenceTo(resource), { units: selection.units, rows }, reported === null ? null : undefined);
    }
    // This write may have landed on top of one about a newer resource or a newer policy.
    const latest = this.#digests.get(keyOf(resource));
    const isOvertaken = (latest && latest !== digestOf(resource)) || (!isCurrent && scanned !== this.#scanned);
    if (isOvertaken) this.#events.changed(keyOf(resource));
  }

  async #reportDigests(): Promise<Map<string, string>> {
    const digests = new Map<string, string>();
    if (this.#digests.size === 0) return digests;
    const collection = { ...reportStore(this.#host).collection(this.row.namespaced), metadataOnly: true };
    for await (const { items } of this.#session.api.pages(collection, this.#life.signal)) {
      for (const { metadata } of items) {
        if (metadata?.ownerReferences?.[0]?.kind !== this.row.kind) continue;
        digests.set(metadata.name ?? '', metadata.annotations?.[SCANNED] ?? '');
      }
    }
    return digests;
  }
}

// A change of status alone leaves the generation as it is, and waits for the next interval.
function digestOf({ metadata = {} }: Resource): string {
  const { uid, generation, resourceVersion, labels, annotations } = metadata;
  return digest([uid, generation ?? resourceVersion, labels, annotations]);
}

const metricsOf = oncePerServer(({ registry }) => ({
  resources: new Counter({
    name: 'thyra_scan_resources_total',
    help: 'Stored resources that this replica has evaluated.',
    labelNames: ['resource'],
    registers: [registry],
  }),
  seconds: new Histogram({
    name: 'thyra_scan_duration_seconds',
    help: "The time of one pass over this replica's share of a type.",
    labelNames: ['resource'],
    buckets: [0.1, 1, 10, 60, 300, 1800],
    registers: [registry],
  }),
}));
