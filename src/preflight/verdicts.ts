// Judges the resources that Kyverno has reported on, and compares the verdicts row by row.
import pLimit from 'p-limit';
import { storedRequest, typeKey } from '../cluster/scan-types.ts';
import { resultsOf, storedReports } from '../cluster/stored-reports.ts';
import { unitOf, unitOfRow, type StoredRow } from '../controllers/reports/rows.ts';
import { ScanPlan } from '../controllers/scan/plan.ts';
import type { PolicyRule, Result } from '../engine/evaluation.ts';
import { reportRow, reportSource, type ReportRow } from '../engine/report.ts';
import { parseApiVersion, type Resource } from '../kube/resource.ts';
import type { Policy } from '../runtime/rule.ts';
import { groupBy } from '../values/group-by.ts';
import { objectsAt, type JsonObject } from '../values/json.ts';
import { formatJson } from '../values/json/text.ts';
import { nameOf, type Inspection } from './inspection.ts';

const CONCURRENCY = 8;

export interface VerdictMismatch {
  readonly resource: string;
  /** This is spelt as `--accept` takes it. */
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
  const policies = new Map(set.policies.map((policy) => [policyKey(policy), policy]));
  const reportedPolicies = new Set<string>();
  const unreported: [policy: string, disagreement: VerdictMismatch][] = [];

  /** Kyverno may have derived a rule for Pod controllers that Thyra does not derive. */
  function compareUnknownRule(row: StoredRow, resource: Resource): Count | VerdictMismatch {
    const written = policies.get(policyKeyOfRow(row))?.document.value;
    if (!written || changedAt(written) > writtenAt(row)) return 'stale';
    return row.result === 'skip' ? 'agreed' : disagreement(resource, written, row, undefined);
  }

  function compare(row: StoredRow, resource: Resource, ours: ReportRow[]): Count | VerdictMismatch {
    const unit = unitOfRow(row);
    const [owner] = rules.get(unit) ?? [];
    if (!owner) return compareUnknownRule(row, resource);
    if (needsNetwork(owner)) return 'needNetwork';
    if (!plan.units.has(unit)) return 'needRequest';
    const candidates = ours.filter((each) => unitOfRow(each) === unit);
    const mine = candidates.find(({ rule }) => rule === row.rule) ?? candidates[0];
    // A rule that does not apply gives a skip in one engine where it may give no row in the other.
    if ((mine?.result ?? 'skip') === row.result) return 'agreed';
    return (
      whyNotComparable(owner, resource, writtenAt(row)) ??
      disagreement(resource, owner.policy.document.value, row, mine)
    );
  }

  /** Gives the reason, if there is one, why Kyverno's row from that time may rightly differ from today's verdict. */
  function whyNotComparable({ policy, rule }: PolicyRule, resource: Resource, time: number): Count | undefined {
    const exceptions = set.exceptionsOf(policy, rule);
    const inputs = [resource, ...[policy, ...exceptions].map(({ document }) => document.value)];
    if (inputs.some((input) => changedAt(input) > time)) return 'stale';
    return [rule, ...exceptions].some(({ reads }) => reads.requester || reads.oldObject) ? 'needRequest' : undefined;
  }

  /** A rule that Kyverno does not apply to a resource leaves no row, and Thyra would newly block that resource. */
  function noteUnreported(rows: readonly StoredRow[], resource: Resource, results: readonly Result[]): void {
    const units = new Set(rows.map(unitOfRow));
    const time = Math.max(...rows.map(writtenAt));
    for (const result of results) {
      const { policy, rule, outcome } = result;
      if (rule.phase === 'mutate' || ['pass', 'skip'].includes(outcome.status) || units.has(unitOf(result))) continue;
      if (whyNotComparable(result, resource, time)) continue;
      unreported.push([policyKey(policy), disagreement(resource, policy.document.value, undefined, reportRow(result))]);
    }
  }

  /** `isWhole` says that these are all of the resource's rows, and not those of one policy in an older report. */
  async function compareSubject(subject: JsonObject, rows: StoredRow[], isWhole: boolean): Promise<void> {
    for (const row of rows) reportedPolicies.add(policyKeyOfRow(row));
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
      const outcome = compare(row, resource, results.map(reportRow));
      if (typeof outcome === 'string') agreement[outcome]++;
      else agreement.disagreements.push(outcome);
    }
    if (isWhole) noteUnreported(rows, resource, results);
  }

  const limit = pLimit(CONCURRENCY);
  for await (const reports of storedReports(cluster)) {
    // Other tools write reports too, and the API server judges native policies under either engine.
    const stored = reports.flatMap(resultsOf).filter(({ row }) => /^kyverno/i.test(String(row.source)));
    const bySubject = [...groupBy(stored, ({ subject }) => formatJson(subject)).values()];
    const scopes = new Set<unknown>(reports.map(({ scope }) => scope));
    await Promise.all(
      bySubject.map((each) =>
        limit(
          compareSubject,
          each[0]!.subject,
          each.map(({ row }) => row as StoredRow),
          scopes.has(each[0]!.subject),
        ),
      ),
    );
  }
  // Kyverno can be told not to report on a policy, so one with no row anywhere shows nothing.
  for (const [policy, each] of unreported) if (reportedPolicies.has(policy)) agreement.disagreements.push(each);
  agreement.disagreements.sort((left, right) => (formatJson(left) < formatJson(right) ? -1 : 1));
  return agreement;
}

function disagreement(resource: Resource, policy: Resource, theirs?: ReportRow, mine?: ReportRow): VerdictMismatch {
  return {
    resource: nameOf(resource),
    policy: nameOf(policy),
    rule: (theirs ?? mine)?.rule ?? '',
    kyverno: theirs?.result ?? 'no result',
    thyra: mine?.result ?? 'no result',
    message: mine?.message ?? '',
  };
}

function policyKey(policy: Policy): string {
  return `${reportSource(policy)} ${[policy.namespace, policy.name].filter(Boolean).join('/')}`;
}

function policyKeyOfRow({ source, policy }: ReportRow): string {
  return `${source} ${policy}`;
}

function writtenAt({ timestamp }: StoredRow): number {
  return 1000 * (timestamp?.seconds ?? Infinity);
}

/** Gives the time of an object's last write, not counting writes to its status. */
function changedAt({ metadata }: Resource): number {
  const writes = objectsAt(metadata, 'managedFields').filter(({ subresource }) => subresource !== 'status');
  return Math.max(
    ...[metadata?.creationTimestamp, ...writes.map(({ time }) => time)].map((time) => Date.parse(String(time)) || 0),
  );
}
