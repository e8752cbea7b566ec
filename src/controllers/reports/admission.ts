import { typeKey } from '../../cluster/scan-types.ts';
import type { AdmissionRequest } from '../../kube/admission.ts';
import { formatApiVersion } from '../../kube/resource.ts';
import type { Host } from '../framework/host.ts';
import { outboxOf, type StoredTest } from './outbox.ts';
import { unitOf } from './rows.ts';
import { canOwnReport } from './settings.ts';
import { reportStore } from './store.ts';

const MAX_STORING_MS = 5000;
const MAX_CLOCK_SKEW_MS = 5000;

/**
 * Reports what admission found. Rules that the scan covers are left to it: its watch sees the resource as it was
 * really stored, so the usual request queues nothing here.
 */
export function reportAdmissions(host: Host): void {
  const store = reportStore(host);
  if (!store.settings.types) return;
  const outbox = outboxOf(host);
  host.afterAdmission(({ admission, evaluation, allowed }) => {
    const { operation, resource, object } = admission;
    if (!allowed || admission.dryRun || admission.subResource || !object || operation === 'CONNECT') return;
    if (evaluation.results.length === 0 || !canOwnReport(resource)) return;
    const scanned = store.coverage.watches(typeKey(resource)) ? store.coverage.units : undefined;
    const results = evaluation.results.filter((result) => !scanned?.has(unitOf(result)) && store.reports(result));
    const { name = admission.name, namespace, uid, deletionTimestamp } = object.metadata ?? {};
    if (results.length === 0 || !name || deletionTimestamp) return;
    const subject = { apiVersion: formatApiVersion(admission.kind), kind: admission.kind.kind, namespace, name, uid };
    outbox.addUnconfirmed(subject, results, storedTest(admission));
  });
}

function storedTest({ object, oldObject }: AdmissionRequest): StoredTest {
  const admittedAt = Date.now();
  const uid = object?.metadata?.uid;
  const oldVersion = oldObject?.metadata?.resourceVersion;
  return (live) => {
    const { uid: liveUid, resourceVersion, creationTimestamp = '' } = live?.metadata ?? {};
    // A resource has no UID yet while it is being mutated.
    const isSame = uid ? liveUid === uid : Date.parse(creationTimestamp) > admittedAt - MAX_CLOCK_SKEW_MS;
    if (isSame && resourceVersion !== oldVersion) return true;
    return Date.now() - admittedAt > MAX_STORING_MS ? false : undefined;
  };
}
