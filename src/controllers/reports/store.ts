// This folder writes PolicyReports. The scan writes its rows through the store in this file. Rows from admission and from
// other controllers first wait in the outbox, so that several changes to one resource cost one write. Rows that
// wait long move to the backlog in the cluster, and lost-rows.ts repairs the reports after a replica has died.
import { STATUSES } from '../../runtime/outcome.ts';
import { Counter } from 'prom-client';
import { hasStatus } from '../../cluster/api-error.ts';
import type { Collection } from '../../cluster/paths.ts';
import type { Result } from '../../engine/evaluation.ts';
import type { ReportRow } from '../../engine/report.ts';
import { formatApiVersion, type Resource } from '../../kube/resource.ts';
import type { ObjectReference } from '../events/event.ts';
import { type Host, oncePerServer } from '../framework/host.ts';
import { isTerminating } from '../framework/failures.ts';
import type { PolicyRule } from '../framework/rules.ts';
import {
  isReportable,
  isReported,
  type Revision,
  revise,
  rowOf,
  rowsDigest,
  type StoredRow,
  unitOfRow,
} from './rows.ts';
import { type ReportSettings, reportSettings, type ReportType } from './settings.ts';

const MAX_CONFLICTS = 5;
const MANAGED_BY = 'app.kubernetes.io/managed-by';

/** This annotation holds a digest of the scanned rows. A scan that finds the same rows again need not read the report. */
export const SCANNED = 'thyra/scanned';

/** What the scan of this replica is responsible for. */
export interface ScanCoverage {
  readonly units: ReadonlySet<string>;
  /** Takes a `typeKey`. */
  watches(type: string): boolean;
}

/** Reads and writes reports. Each resource has one, which is named by its UID and owned by it. */
export class ReportStore {
  readonly settings: ReportSettings;
  coverage: ScanCoverage = { units: new Set(), watches: () => false };
  readonly #host: Host;
  readonly #writes: Counter<'verb'>;

  constructor(host: Host) {
    this.#host = host;
    this.settings = reportSettings(host.flags);
    this.#writes = new Counter({
      name: 'thyra_report_writes_total',
      help: 'Reports created, updated and deleted.',
      labelNames: ['verb'],
      registers: [host.registry],
    });
  }

  reports({ policy, rule }: PolicyRule): boolean {
    return this.settings.phases.has(rule.phase) && isReported(policy);
  }

  rowsOf(results: readonly Result[]): ReportRow[] {
    return results
      .filter(isReportable)
      .map(rowOf)
      .filter((row) => this.settings.results.has(row.result));
  }

  collection(namespaced: boolean): Collection {
    return { ...this.#type(namespaced), labelSelector: `${MANAGED_BY}=kyverno` };
  }

  /** Writes only if the rows change. `expected` saves a read: the report as last seen, or null if there was none. */
  async write(subject: ObjectReference, revision: Revision, expected?: Resource | null): Promise<void> {
    if (!this.#host.inCharge.value) return;
    const address = {
      ...this.#type(Boolean(subject.namespace)),
      namespace: subject.namespace,
      name: subject.uid ?? '',
    };
    for (let attempt = 1; ; attempt++) {
      const stored = attempt === 1 && expected !== undefined ? expected : await this.#host.cluster.api.get(address);
      try {
        return await this.#put(subject, revision, address, stored ?? undefined);
      } catch (error) {
        if (isTerminating(error) || (hasStatus(error, 404) && error.message.startsWith('namespaces '))) return;
        if (!hasStatus(error, 404, 409) || attempt === MAX_CONFLICTS) throw error;
      }
    }
  }

  async #put(
    subject: ObjectReference,
    revision: Revision,
    address: ReportType & { namespace: string | undefined; name: string },
    stored: Resource | undefined,
  ): Promise<void> {
    const { api } = this.#host.cluster;
    const before = (stored?.results ?? []) as StoredRow[];
    const rows = revise(before, revision, Date.now());
    if (!rows) return;
    const resourceVersion = stored?.metadata?.resourceVersion ?? '';
    if (rows.length === 0) await api.delete(address, { preconditions: { resourceVersion } });
    else if (stored) await api.replace(address, this.#report(address, subject, rows, stored));
    else await api.create({ ...address, name: undefined }, this.#report(address, subject, rows, {}));
    this.#writes.inc({ verb: rows.length === 0 ? 'delete' : stored ? 'update' : 'create' });
  }

  #report(type: ReportType, subject: ObjectReference, rows: StoredRow[], { metadata: old = {} }: Resource): Resource {
    const { apiVersion, kind, name, namespace, uid = '' } = subject;
    const { managedFields: _, ...metadata } = old;
    const scanned = rowsDigest(rows.filter((row) => this.coverage.units.has(unitOfRow(row))));
    return {
      apiVersion: formatApiVersion(type),
      kind: type.kind,
      metadata: {
        ...metadata,
        name: uid,
        labels: { ...old.labels, [MANAGED_BY]: 'kyverno' },
        annotations: { ...old.annotations, [SCANNED]: scanned },
        ownerReferences: [{ apiVersion, kind, name, uid }],
      },
      scope: { apiVersion, kind, name, ...(namespace && { namespace }), uid },
      summary: Object.fromEntries(
        STATUSES.map((result) => [result, rows.filter((row) => row.result === result).length]),
      ),
      results: rows,
    };
  }

  #type(namespaced: boolean): ReportType {
    const { types } = this.settings;
    if (!types) throw new Error('reports are turned off');
    return namespaced ? types.namespaced : types.cluster;
  }
}

export const reportStore = oncePerServer((host) => new ReportStore(host));
