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
import { rowsDigest, unitOf } from '../reports/rows.ts';
import { reportStore, SCANNED } from '../reports/store.ts';
import { quickDigest } from '../framework/digest.ts';
import { sessionOf } from '../framework/queues.ts';
import { walk } from '../framework/walk.ts';
import { hidesFrom } from '../settings/settings.ts';
import { Namespaces } from './namespaces.ts';
import type { Rescan, ScanPlan, ScanSelection } from './plan.ts';

export interface TypeScanEvents {
  owns(key: string): boolean;
  /** Asks the scanner to call `run`. */
  due(): void;
  /** Asks the scanner to call `rescan`. */
  changed(key: string): void;
}

/** The next run covers everything, or some rules somewhere, or the resources that this replica has gained from another. */
interface Due extends Rescan {
  all: boolean;
  readonly shares: Share[];
}

/** Scans one type. It remembers a short digest of each resource, and never a body. */
export class TypeScan {
  readonly row: ApiResource;
  readonly #plan: ScanPlan;
  readonly #all: ScanSelection;
  readonly #host: Host;
  readonly #events: TypeScanEvents;
  readonly #life: AbortController;
  readonly #session: Session;
  readonly #digests: Cache<string>;
  #due: Due = { ...nothingDue(), all: true };

  constructor(host: Host, plan: ScanPlan, row: ApiResource, events: TypeScanEvents) {
    this.#host = host;
    this.#plan = plan;
    this.#all = plan.select(row);
    this.row = row;
    this.#events = events;
    this.#life = childController(host.signal);
    this.#session = sessionOf(host, this.#life.signal);
    this.#digests = new Cache(
      this.#session,
      { ...row, metadataOnly: true },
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

  get isWatching(): boolean {
    return this.#digests.synced;
  }

  request({ units, namespaces }: Rescan): void {
    for (const unit of units) this.#due.units.add(unit);
    this.#due.namespaces.add(namespaces.names);
    this.#events.due();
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
    const { all, units, namespaces, shares } = this.#due;
    if (!this.isWatching || (!all && namespaces.isEmpty && shares.length === 0)) return;
    this.#due = nothingDue();
    const some = this.#plan.select(this.row, units);
    const finish = metricsOf(this.#host).seconds.startTimer({ resource: typeKey(this.row) });
    try {
      for (const namespace of all || shares.length > 0 ? [undefined] : namespaces.lists) {
        const reports = await this.#reportDigests(namespace);
        await walk(this.#session, { ...this.row, namespace }, async (resource) => {
          const key = keyOf(resource);
          if (!this.#events.owns(key)) return;
          const reported = reports.get(resource.metadata?.uid ?? '') ?? null;
          if (all || shares.some((owned) => !owned(key))) await this.#scan(resource, this.#all, reported);
          else if (namespaces.has(resource.metadata?.namespace)) await this.#scan(resource, some, reported);
        });
      }
    } catch (error) {
      this.#due.all = true;
      if (!this.#life.signal.aborted) throw error;
    }
    finish();
  }

  async rescan(key: string): Promise<void> {
    const [name = '', namespace] = key.split('/').reverse();
    const resource = await this.#session.api.get({ ...this.row, namespace, name });
    if (resource) await this.#scan(resource, this.#all, undefined);
  }

  /** `reported` is the digest on the resource's report, null if it has none, and undefined if that is not known. */
  async #scan(resource: Resource, selection: ScanSelection, reported: string | null | undefined): Promise<void> {
    const host = this.#host;
    const store = reportStore(host);
    const { sets } = this.#plan;
    const { namespace = '', name = '', deletionTimestamp } = resource.metadata ?? {};
    if (deletionTimestamp) return;
    const filters = host.flags.scanHonorsFilters ? host.settings() : undefined;
    const admission = storedRequest(this.row, resource);
    const isFiltered = filters?.filtersFirmly(this.row, '', namespace, name);
    const found = isFiltered ? [] : await selection.evaluate(admission, host.ports);
    const results = filters ? found.filter(({ rule }) => !hidesFrom(filters, rule, this.row, namespace, name)) : found;
    metricsOf(host).resources.inc({ resource: typeKey(this.row) });
    const rows = store.rowsOf(results);
    const isCurrent = reported === null ? rows.length === 0 : selection === this.#all && reported === rowsDigest(rows);
    host.recordScan(admission, { results, patched: resource, traces: [] }, !isCurrent);
    if (!isCurrent) {
      // A rule may have left the plan since it was judged.
      const judged = new Set(results.map(unitOf));
      const has = (unit: string): boolean => judged.has(unit) || selection.has(unit);
      await store.write(referenceTo(resource), { units: { has }, rows }, reported === null ? null : undefined);
    }
    // This write may have landed on top of one about a newer resource or a newer policy.
    const latest = this.#digests.get(keyOf(resource));
    const isOvertaken = (latest && latest !== digestOf(resource)) || (!isCurrent && sets !== this.#plan.sets);
    if (isOvertaken) this.#events.changed(keyOf(resource));
  }

  async #reportDigests(namespace: string | undefined): Promise<Map<string, string>> {
    const digests = new Map<string, string>();
    if (this.#digests.size === 0) return digests;
    const collection = { ...reportStore(this.#host).collection(this.row.namespaced), namespace, metadataOnly: true };
    for await (const { items } of this.#session.api.pages(collection, this.#life.signal)) {
      for (const { metadata } of items) {
        if (metadata?.ownerReferences?.[0]?.kind !== this.row.kind) continue;
        digests.set(metadata.name ?? '', metadata.annotations?.[SCANNED] ?? '');
      }
    }
    return digests;
  }
}

function nothingDue(): Due {
  return { all: false, units: new Set(), namespaces: new Namespaces(), shares: [] };
}

// A change of status alone leaves the generation as it is, and waits for the next interval.
function digestOf(resource: Resource): string {
  const { uid, generation, resourceVersion, labels, annotations } = resource.metadata ?? {};
  return quickDigest(resource, [uid, generation ?? resourceVersion, labels, annotations]);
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
