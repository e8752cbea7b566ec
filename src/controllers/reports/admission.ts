import { typeKey } from '../../cluster/scan-types.ts';
import type { Result } from '../../engine/evaluation.ts';
import { candidateRules } from '../../engine/match.ts';
import type { AdmissionRequest } from '../../kube/admission.ts';
import { formatApiVersion } from '../../kube/resource.ts';
import type { Awaitable } from '../../runtime/ports.ts';
import { messageOf } from '../../values/errors.ts';
import type { Admitted, Host } from '../framework/host.ts';
import type { PolicyRule } from '../framework/rules.ts';
import { drainBacklog } from './backlog.ts';
import { type AdmittedWrite, type Batch, creationOf, updateOf } from './batch.ts';
import { repairLostRows } from './lost-rows.ts';
import { outboxOf } from './outbox.ts';
import { unitOf } from './rows.ts';
import { canOwnReport } from './settings.ts';
import { reportStore } from './store.ts';

/**
 * Reports what admission found. Rules that the scan covers are left to it: its watch sees the resource as it was
 * really stored, so the usual request queues nothing here.
 */
export function reportAdmissions(host: Host): void {
  const store = reportStore(host);
  if (!store.settings.types) return;
  const outbox = outboxOf(host);
  /** The first results of reviews whose Audit rules are still running. */
  const early = new WeakMap<AdmissionRequest, { results: readonly Result[]; at: number }>();
  host.afterAdmission((admitted) => {
    const { stage, admission, evaluation, allowed, whole } = admitted;
    if (!allowed || !getsReport(host, admission)) return;
    const scanned = store.coverage.watches(typeKey(admission.resource)) ? store.coverage.units : undefined;
    const isOurs = (each: PolicyRule): boolean => !scanned?.has(unitOf(each)) && store.reports(each);
    const { results: first = [], at = Date.now() } = early.get(admission) ?? {};
    const results = first.concat(evaluation.results.filter(isOurs));
    if (evaluation.late) early.set(admission, { results, at });
    const cleared = evaluation.late ? [] : rulesAboutVersion(host, admitted).filter(isOurs);
    if (results.length + cleared.length === 0) return;
    const written = (): Awaitable<AdmissionRequest> =>
      whole?.() ?? { ...admission, object: (stage === 'mutate' && evaluation.patched) || admission.object };
    queueReview(host, admission, { at, ...outbox.contentOf(results, cleared) }, written);
  });
  host.whileLeader((signal) =>
    drainBacklog(host, signal, {
      hasRoom: () => outbox.hasRoom,
      write: (batches) => outbox.adopt(batches),
      repair: (since) => repairLostRows(host, signal, since),
    }),
  );
}

/** Reports results that a controller has found for a request which is being admitted. */
export function reportRequest(host: Host, admission: AdmissionRequest, results: readonly Result[]): void {
  const reported = results.filter((result) => reportStore(host).reports(result));
  if (reported.length === 0 || !getsReport(host, admission)) return;
  queueReview(host, admission, { at: Date.now(), ...outboxOf(host).contentOf(reported) }, () => admission);
}

function getsReport(host: Host, { dryRun, subResource, operation, resource, object, name }: AdmissionRequest): boolean {
  if (dryRun || subResource || !object || operation === 'CONNECT' || object.metadata?.deletionTimestamp) return false;
  return Boolean(object.metadata?.name ?? name) && canOwnReport(resource) && host.inCharge.value;
}

/** `written` gives the whole request, with the object as it is to be stored. */
function queueReview(
  host: Host,
  admission: AdmissionRequest,
  content: Omit<Batch, 'subject'>,
  written: () => Awaitable<AdmissionRequest>,
): void {
  const { name = admission.name ?? '', namespace, uid } = admission.object?.metadata ?? {};
  const subject = { apiVersion: formatApiVersion(admission.kind), kind: admission.kind.kind, namespace, name, uid };
  const queue = (write: AdmittedWrite): void => outboxOf(host).queue({ ...content, subject, write });
  if (admission.operation === 'CREATE') return queue(creationOf(admission, content.at));
  Promise.resolve(written())
    .then(async (request) => queue(await updateOf(request, content.at)))
    .catch((error: unknown) => host.log.error({ error: messageOf(error) }, 'could not report a review'));
}

/**
 * The rules whose rows an update ends, even if it gives them no new ones because they no longer match. The row of a rule
 * that reads the requester or the old object is about a request, and stays until another request matches.
 */
function rulesAboutVersion(host: Host, { stage, admission, only }: Admitted): PolicyRule[] {
  if (stage !== 'validate' || admission.operation !== 'UPDATE') return [];
  return candidateRules(host.policies(), 'validate', admission, host.ports).filter(
    ({ policy, rule }) => !rule.reads.requester && !rule.reads.oldObject && (only?.(policy, rule.name) ?? true),
  );
}
