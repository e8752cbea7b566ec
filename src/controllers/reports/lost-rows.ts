// A replica that dies, or finds the backlog full, loses the rows of its last reviews, and no scan covers their rules.
// This pass finds the resources that it may have judged. A rule that needs only the resource is run again, and any
// other gets an error in place of a result that may be out of date.
import { hasStatus } from '../../cluster/api-error.ts';
import { scanTypes, storedRequest, typeKey } from '../../cluster/scan-types.ts';
import { evaluate } from '../../engine/evaluate.ts';
import type { Result } from '../../engine/evaluation.ts';
import { candidateRules, wouldMatch } from '../../engine/match.ts';
import type { ReportRow } from '../../engine/report.ts';
import type { AdmissionRequest } from '../../kube/admission.ts';
import type { ApiResource } from '../../kube/discovery.ts';
import type { Resource } from '../../kube/resource.ts';
import { messageOf } from '../../values/errors.ts';
import { groupBy } from '../../values/group-by.ts';
import { objectsAt } from '../../values/json.ts';
import { isUnchanged } from '../../values/json/wide-maps.ts';
import { referenceTo } from '../events/event.ts';
import { isOutage } from '../framework/failures.ts';
import type { Host } from '../framework/host.ts';
import { sessionOf } from '../framework/queues.ts';
import type { PolicyRule } from '../framework/rules.ts';
import { walk } from '../framework/walk.ts';
import { hidesFrom, isOnlyForNamingRules } from '../settings/settings.ts';
import { type Loss, storeLoss } from './backlog.ts';
import { creationTime, lastWrite } from './batch.ts';
import { isReportable, resultOf, stamped, type StoredRow, timeOf, unitOf, unitOfRow, versionOf } from './rows.ts';
import { canOwnReport } from './settings.ts';
import { reportStore } from './store.ts';

// The API server stamps a write before it calls its webhooks, and by its own clock.
const MAX_STAMP_AGE_MS = 15_000;
/** Each failure may take as long as a webhook's timeout, so the rest of that namespace waits for the next attempt. */
const MAX_FAILURES_IN_NAMESPACE = 8;
const PHASES = ['mutate', 'verifyImages', 'validate'] as const;
const CONTROL_PLANE_MANAGER = /^(?:kubelet|kube-apiserver|(?:kube|(?:.+-)?cloud)-controller-manager)$/;
const LOST = 'the result for the latest write to this resource may be lost, since a replica died or was overloaded';

/** What a report says of one unit. */
interface Reported {
  readonly at: number;
  readonly version: string | undefined;
  readonly results: string;
}

/** Has the leader repair the reports. No row from before `safeUntil` is lost. */
export async function noteLoss(host: Host, safeUntil: number): Promise<void> {
  if (!host.inCharge.value || unscannedRules(host).length === 0) return;
  await requestRepair(host, safeUntil).catch((error: unknown) => {
    // Until this returns, the dead replica keeps its share of the scan.
    if (isOutage(error)) throw error;
    host.log.warn({ error: messageOf(error) }, 'could not ask for the repair of reports');
  });
}

export function requestRepair(host: Host, safeUntil: number, namespace?: string): Promise<void> {
  return storeLoss(host, { lostSince: safeUntil - MAX_STAMP_AGE_MS, namespace });
}

/** A repair of the whole cluster leaves each namespace that refuses it to a repair of its own. That one then throws. */
export async function repairLostRows(host: Host, signal: AbortSignal, loss: Loss): Promise<void> {
  const { lostSince: since, namespace: within } = loss;
  const session = sessionOf(host, signal);
  const rules = unscannedRules(host);
  const units = new Set(rules.map(unitOf));
  const scopes = within === undefined ? [true, false] : [within !== ''];
  const reports = new Map<string | undefined, Map<string, Reported>>();
  for (const namespaced of scopes) {
    const collection = { ...reportStore(host).collection(namespaced), namespace: within };
    await walk(session, collection, async ({ metadata, results = [] }) => {
      const own = [...groupBy(results as StoredRow[], unitOfRow)].filter(([unit]) => units.has(unit));
      if (own.length > 0) reports.set(metadata?.name, new Map(own.map(([unit, rows]) => [unit, summaryOf(rows)])));
    });
  }
  const targets = rules.flatMap(({ rule }) => rule.targets);
  const failures = new Map<string, unknown[]>();
  for (const type of scanTypes(host.cluster.discovery.current, targets).filter(canOwnReport)) {
    if (!scopes.includes(type.namespaced)) continue;
    const visit = async (resource: Resource): Promise<void> => {
      const { uid, namespace = '', name = '', deletionTimestamp } = resource.metadata ?? {};
      if (deletionTimestamp || host.settings().filtersFirmly(type, '', namespace, name)) return;
      if ((failures.get(namespace)?.length ?? 0) >= MAX_FAILURES_IN_NAMESPACE) return;
      await repair(host, type, resource, { since, units, reported: reports.get(uid) }).catch((error: unknown) =>
        failures.set(namespace, [...(failures.get(namespace) ?? []), error]),
      );
    };
    // A kind that the server may not list cannot be repaired, and must not hold up the others.
    await walk(session, { ...type, namespace: within }, visit).catch((error: unknown) => {
      if (!hasStatus(error, 403, 404)) throw error;
      host.log.warn({ resource: typeKey(type) }, 'could not repair the reports of a kind');
    });
  }
  signal.throwIfAborted();
  for (const [namespace, [error]] of failures) {
    if (within !== undefined) throw error;
    await storeLoss(host, { lostSince: since, namespace });
  }
}

interface Suspicion {
  readonly since: number;
  readonly units: ReadonlySet<string>;
  readonly reported: ReadonlyMap<string, Reported> | undefined;
}

async function repair(host: Host, type: ApiResource, resource: Resource, given: Suspicion): Promise<void> {
  const store = reportStore(host);
  const { resourceVersion, namespace, name } = resource.metadata ?? {};
  const judged = isOnlyForNamingRules(host.settings(), type) ? apartFromControlPlane(resource) : resource;
  if (!judged) return;
  const writtenAt = Math.max(lastWrite(judged), creationTime(resource));
  if (!given.reported && writtenAt < given.since) return;
  const seen = new Set<string>();
  const revised = new Map<string, StoredRow[]>();
  for (const operation of ['UPDATE', 'CREATE'] as const) {
    const admission = storedRequest(type, resource, operation);
    for (const owner of PHASES.flatMap((phase) => candidateRules(host.policies(), phase, admission, host.ports))) {
      const unit = unitOf(owner);
      if (!given.units.has(unit) || seen.has(unit) || hidesFrom(host.settings(), owner.rule, type, namespace, name))
        continue;
      const old = given.reported?.get(unit);
      const isCreation = operation === 'CREATE';
      const at = isCreation ? creationTime(resource) : writtenAt;
      const isRecent =
        at >= Math.max(given.since, creationTime({ metadata: owner.policy.document.value.metadata ?? {} }));
      // A resource that has only been created has been through no rule for updates.
      if (!old && (!isRecent || (!isCreation && writtenAt === creationTime(resource)))) continue;
      seen.add(unit);
      if (old && (isCreation || (old.version ? old.version === resourceVersion : !isRecent))) continue;
      const canJudge = owner.rule.phase === 'validate' && needsOnlyResource(host, owner);
      if (old && !canJudge && !isOutdated(old, judged, isRecent)) continue;
      const rows = await (canJudge ? judgeAgain : markLost)(host, owner, admission, old);
      // An error keeps an early time, so that a row which is still on its way replaces it.
      const time = canJudge ? Date.now() : (old?.at ?? given.since);
      if (rows)
        revised.set(
          unit,
          rows.map((row) => stamped(row, time, resourceVersion)),
        );
    }
  }
  if (revised.size === 0) return;
  const isNewer = (row: StoredRow): boolean => timeOf(row) !== given.reported?.get(unitOfRow(row))?.at;
  await store.write(referenceTo(resource), { units: revised, rows: [...revised.values()].flat(), isNewer });
}

/** Gives undefined if the report is right as it is. */
async function judgeAgain(
  host: Host,
  owner: PolicyRule,
  admission: AdmissionRequest,
  old: Reported | undefined,
): Promise<ReportRow[] | undefined> {
  const rows = reportStore(host).rowsOf(await runAgain(host, owner, admission));
  return resultsOf(rows) === (old?.results ?? '') ? undefined : rows;
}

/** Gives undefined if nothing suggests that a result was lost. */
async function markLost(
  host: Host,
  owner: PolicyRule,
  admission: AdmissionRequest,
  old: Reported | undefined,
): Promise<ReportRow[] | undefined> {
  const message = old ? `${LOST}; the one before was ${old.results}` : await missingRowMessage(host, owner, admission);
  return message ? reportStore(host).rowsOf([resultOf(owner, { status: 'error', message })]) : undefined;
}

async function runAgain(host: Host, owner: PolicyRule, admission: AdmissionRequest): Promise<Result[]> {
  const only = (other: unknown): boolean => other === owner.policy;
  const { results } = await evaluate(host.policies(), { admission, phases: [owner.rule.phase], only }, host.ports);
  return results.filter((result) => unitOf(result) === unitOf(owner));
}

/**
 * No rule judges what the control plane writes to its own kinds, so those writes count like changes of status. It gives
 * undefined if nobody else has written the resource.
 */
function apartFromControlPlane(resource: Resource): Resource | undefined {
  const managedFields = objectsAt(resource, 'metadata', 'managedFields').map((entry) =>
    CONTROL_PLANE_MANAGER.test(String(entry.manager)) ? { ...entry, subresource: 'status' } : entry,
  );
  if (managedFields.length > 0 && managedFields.every(({ subresource }) => subresource)) return undefined;
  return { ...resource, metadata: { ...resource.metadata, managedFields } };
}

/** The resource has a newer version than the row, but that may be only a change of status. */
function isOutdated({ at, version }: Reported, resource: Resource, isRecent: boolean): boolean {
  if (lastWrite(resource) > at) return isRecent;
  // Some writes leave no new stamp. The newer version is from one of those, unless a subresource accounts for it.
  return version !== undefined && lastWrite(resource, true) < at - (at % 1000);
}

/** Gives undefined if the request may well have had no row. */
async function missingRowMessage(
  host: Host,
  owner: PolicyRule,
  admission: AdmissionRequest,
): Promise<string | undefined> {
  const { results: reported } = reportStore(host).settings;
  const isMutation = owner.rule.phase === 'mutate';
  // A result that the flags leave out gets no row, and nor does a mutation of a resource that has no name yet.
  if (!reported.has('pass') || (isMutation && !reported.has('skip'))) return undefined;
  if (isMutation && admission.operation === 'CREATE' && admission.object?.metadata?.generateName) return undefined;
  if (!isMutation || !needsOnlyResource(host, owner))
    return (await wouldMatch(owner, admission, host.ports)) === 'no' ? undefined : LOST;
  // A mutation may have made its own precondition false, so a skip counts too. Nothing shows which rule made a change.
  const results = (await runAgain(host, owner, admission)).filter(isReportable);
  if (results.length === 0) return undefined;
  const changes = results.some(({ outcome }) => outcome.patched && !isUnchanged(outcome.patched, admission.object));
  return `${LOST}; the rule would ${changes ? 'still' : 'not'} change the stored resource`;
}

function needsOnlyResource(host: Host, { policy, rule }: PolicyRule): boolean {
  const all = [rule, ...host.policies().exceptionsOf(policy, rule)].map(({ reads }) => reads);
  return !all.some((each) => each.requester || each.oldObject || each.lookups.length + each.services.size > 0);
}

/** The rules whose rows come only from admission. */
function unscannedRules(host: Host): PolicyRule[] {
  const store = reportStore(host);
  return host
    .policies()
    .policies.flatMap((policy) => (policy.admission ? policy.rules.map((rule) => ({ policy, rule })) : []))
    .filter((each) => PHASES.some((phase) => phase === each.rule.phase))
    .filter((each) => store.reports(each) && !store.coverage.units.has(unitOf(each)));
}

function summaryOf(rows: readonly StoredRow[]): Reported {
  return { at: timeOf(rows[0]!), version: versionOf(rows[0]!), results: resultsOf(rows) };
}

function resultsOf(rows: readonly ReportRow[]): string {
  return rows
    .map(({ result }) => result)
    .sort()
    .join(', ');
}
