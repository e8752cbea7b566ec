import { isPathSegment } from '../../cluster/paths.ts';
import { typeKey } from '../../cluster/scan-types.ts';
import type { Result } from '../../engine/evaluation.ts';
import { candidateRules } from '../../engine/match.ts';
import type { AdmissionRequest } from '../../kube/admission.ts';
import { formatApiVersion } from '../../kube/resource.ts';
import { messageOf } from '../../values/errors.ts';
import type { Admitted, Host } from '../framework/host.ts';
import type { PolicyRule } from '../framework/rules.ts';
import { drainBacklog } from './backlog.ts';
import { type Batch, writeOf } from './batch.ts';
import { repairLostRows } from './lost-rows.ts';
import { outboxOf } from './outbox.ts';
import { unitOf } from './rows.ts';
import { canOwnReport } from './settings.ts';
import { reportStore } from './store.ts';

/** Even when it is escaped, such a name fits in the 1 MiB that the API server allows for the headers of a request. */
const MAX_NAME_CHARACTERS = 65_536;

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
    const { admission, evaluation, allowed } = admitted;
    if (!allowed || !getsReport(host, admission)) return;
    const scanned = store.coverage.watches(typeKey(admission.resource)) ? store.coverage.units : undefined;
    const isOurs = (each: PolicyRule): boolean => !scanned?.has(unitOf(each)) && store.reports(each);
    const { results: first = [], at = Date.now() } = early.get(admission) ?? {};
    const results = first.concat(evaluation.results.filter(isOurs));
    if (evaluation.late) early.set(admission, { results, at });
    const cleared = evaluation.late ? [] : rulesAboutVersion(host, admitted).filter(isOurs);
    if (results.length + cleared.length === 0) return;
    void queueReview(host, admitted, { at, ...outbox.contentOf(results, cleared) });
  });
  host.whileLeader((signal) =>
    drainBacklog(host, signal, {
      hasRoom: () => outbox.hasRoom,
      write: (batches) => outbox.adopt(batches),
      repair: (loss) => repairLostRows(host, signal, loss),
    }),
  );
}

/** Reports results that a controller has found for a request which is being admitted. */
export function reportRequest(host: Host, admission: AdmissionRequest, results: readonly Result[]): void {
  const reported = results.filter((result) => reportStore(host).reports(result));
  if (reported.length === 0 || !getsReport(host, admission)) return;
  void queueReview(host, { stage: 'validate', admission }, { at: Date.now(), ...outboxOf(host).contentOf(reported) });
}

function getsReport(host: Host, { dryRun, subResource, operation, resource, object, name }: AdmissionRequest): boolean {
  if (dryRun || subResource || !object || operation === 'CONNECT' || object.metadata?.deletionTimestamp) return false;
  return canBeRead(object.metadata?.name ?? name) && canOwnReport(resource) && host.inCharge.value;
}

/** The API server checks a name only after the mutations. To read one that fits in no URL would be retried for ever. */
function canBeRead(name = ''): boolean {
  return name.length <= MAX_NAME_CHARACTERS && isPathSegment(name);
}

async function queueReview(
  host: Host,
  { stage, admission, whole }: Pick<Admitted, 'stage' | 'admission' | 'whole'>,
  content: Omit<Batch, 'subject'>,
): Promise<void> {
  const { name = admission.name ?? '', namespace, uid } = admission.object?.metadata ?? {};
  const subject = { apiVersion: formatApiVersion(admission.kind), kind: admission.kind.kind, namespace, name, uid };
  try {
    const write = await writeOf((await whole?.()) ?? admission, stage === 'validate', content.at);
    outboxOf(host).queue({ ...content, subject, write });
  } catch (error) {
    host.log.error({ error: messageOf(error) }, 'could not report a review');
  }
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
