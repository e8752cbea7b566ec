// Judges the resources that Kyverno has reported on, and compares the verdicts row by row.
import pLimit from 'p-limit';
import { storedRequest, typeKey } from '../cluster/scan-types.ts';
import { resultsOf, storedReports } from '../cluster/stored-reports.ts';
import type { PolicyRule } from '../controllers/framework/rules.ts';
import { unitOf, unitOfRow } from '../controllers/reports/rows.ts';
import { ScanPlan } from '../controllers/scan/plan.ts';
import { reportRow, type ReportRow } from '../engine/report.ts';
import { parseApiVersion, type Resource } from '../kube/resource.ts';
import { groupBy } from '../values/group-by.ts';
import { objectsAt, valueAt, type JsonObject } from '../values/json.ts';
import { formatJson } from '../values/json/text.ts';
import { nameOf, type Inspection } from './inspection.ts';

const CONCURRENCY = 8;

export interface VerdictMismatch {
  readonly resource: string;
  /** As `--accept` takes it. */
  readonly policy: string;
  readonly rule: string;
  readonly kyverno: string;
  readonly thyra: string;
  readonly message: string;
}

export interface Agreement {
  agreed: number;
  readonly disagreements: VerdictMismatch[];
  /** The resource, the policy or an exception has changed or gone since the row was written. */
  stale: number;
  /** The row depends on the request that wrote the resource, which is not stored. */
  needRequest: number;
  /** The rule calls a service, or a registry that the preflight was not told to reach. */
  needNetwork: number;
}

type Count = Exclude<keyof Agreement, 'disagreements'>;

export async function compareVerdicts(inspection: Inspection, mayReachRegistries: boolean): Promise<Agreement> {
  const { cluster, set, ports } = inspection;
  const agreement: Agreement = { agreed: 0, disagreements: [], stale: 0, needRequest: 0, needNetwork: 0 };
  const rules = groupBy(
    set.policies.flatMap((policy) => policy.rules.map((rule) => ({ policy, rule }))),
    unitOf,
  );
  const needsNetwork = ({ rule: { reads } }: PolicyRule): boolean =>
    reads.services.has('http') || (reads.services.has('registry') && !mayReachRegistries);
  const plan = new ScanPlan([set], cluster.discovery.current, (owner) => !needsNetwork(owner));

  function compare(row: ReportRow & JsonObject, resource: Resource, ours: ReportRow[]): Count | VerdictMismatch {
    const unit = unitOfRow(row);
    const [owner] = rules.get(unit) ?? [];
    if (!owner) return 'stale';
    if (needsNetwork(owner)) return 'needNetwork';
    const exceptions = set.exceptions.filter((exception) => exception.names(owner.policy, owner.rule));
    const readsRequest = [owner.rule, ...exceptions].some(({ reads }) => reads.requester || reads.oldObject);
    if (!plan.units.has(unit)) return 'needRequest';
    const candidates = ours.filter((each) => unitOfRow(each) === unit);
    const mine = candidates.find(({ rule }) => rule === row.rule) ?? candidates[0];
    // A rule that does not apply gives a skip in one engine where it may give no row in the other.
    if ((mine?.result ?? 'skip') === row.result) return 'agreed';
    const written = 1000 * Number(valueAt(row, ['timestamp', 'seconds']) ?? Infinity);
    const inputs = [resource, ...[owner.policy, ...exceptions].map(({ document }) => document.value)];
    if (inputs.some((input) => changedAt(input) > written)) return 'stale';
    if (readsRequest) return 'needRequest';
    return {
      resource: nameOf(resource),
      policy: nameOf(owner.policy.document.value),
      rule: row.rule ?? '',
      kyverno: row.result,
      thyra: mine?.result ?? 'no result',
      message: mine?.message ?? '',
    };
  }

  async function compareSubject(subject: JsonObject, rows: JsonObject[]): Promise<void> {
    const { apiVersion = '', kind = '', namespace, name = '', uid } = subject as Record<string, string>;
    const served = cluster.discovery.current.findKind({ group: parseApiVersion(apiVersion).group, kind });
    const scanned = served && plan.types.get(typeKey(served));
    const type = scanned?.row ?? served;
    const resource =
      type && name
        ? await cluster.api.get({ ...type, namespace: type.namespaced ? namespace : undefined, name })
        : undefined;
    if (!resource || (uid && uid !== resource.metadata?.uid)) return void (agreement.stale += rows.length);
    const results = scanned ? await scanned.all.evaluate(storedRequest(scanned.row, resource), ports) : [];
    for (const row of rows) {
      const outcome = compare(row as ReportRow & JsonObject, resource, results.map(reportRow));
      if (typeof outcome === 'string') agreement[outcome]++;
      else agreement.disagreements.push(outcome);
    }
  }

  const limit = pLimit(CONCURRENCY);
  for await (const reports of storedReports(cluster)) {
    // Other tools write reports too, and the API server judges native policies under either engine.
    const stored = reports.flatMap(resultsOf).filter(({ row }) => /^kyverno/i.test(String(row.source)));
    const bySubject = [...groupBy(stored, ({ subject }) => formatJson(subject)).values()];
    await Promise.all(
      bySubject.map((each) =>
        limit(
          compareSubject,
          each[0]!.subject,
          each.map(({ row }) => row),
        ),
      ),
    );
  }
  agreement.disagreements.sort((left, right) => (formatJson(left) < formatJson(right) ? -1 : 1));
  return agreement;
}

/** When anything but the status of an object was last written. */
function changedAt({ metadata }: Resource): number {
  const writes = objectsAt(metadata, 'managedFields').filter(({ subresource }) => subresource !== 'status');
  return Math.max(
    ...[metadata?.creationTimestamp, ...writes.map(({ time }) => time)].map((time) => Date.parse(String(time)) || 0),
  );
}
