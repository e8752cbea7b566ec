// A batch is the results of one review, or of one piece of background work, on their way to a resource's report.
// A review is only a hint, so its rows are written once the cluster shows that this very write was stored.
import type { ReportRow } from '../../engine/report.ts';
import type { AdmissionRequest } from '../../kube/admission.ts';
import type { Resource } from '../../kube/resource.ts';
import { objectAt, objectsAt } from '../../values/json.ts';
import type { ObjectReference } from '../events/event.ts';
import { digestStored } from '../framework/digest.ts';
import type { History } from './history.ts';

// The API server gives up on a request after a minute.
const MAX_STORING_MS = 65_000;
const MAX_CLOCK_SKEW_MS = 5000;

/** It is plain JSON, since it may wait in the cluster (backlog.ts). */
export interface Batch {
  readonly subject: ObjectReference;
  /** The time of the review or the work, in milliseconds. */
  readonly at: number;
  /** The units whose rows it replaces, each with its `policyKey`. */
  readonly units: readonly (readonly [unit: string, policy: string])[];
  readonly rows: readonly ReportRow[];
  /** This is absent for background work, whose resource is known to have been stored. */
  readonly write?: AdmittedWrite;
}

/** What the cluster must show of a write. */
export interface AdmittedWrite {
  /** This is absent for a creation. */
  readonly oldVersion?: string;
  /** Whether the resource is past all mutations. If it is not, `digest` covers only its managed fields. */
  readonly isFinal: boolean;
  readonly digest: string;
  /** The API server's stamp on the resource is no older than this. It serves where there is no history. */
  readonly since: number;
}

export async function writeOf(
  { operation, object, oldObject }: AdmissionRequest,
  isFinal: boolean,
  at: number,
): Promise<AdmittedWrite> {
  const known = { isFinal, digest: await digestOf(object ?? {}, isFinal) };
  // A resource has no UID yet while it is being mutated, so only its age tells it from an older one of that name.
  if (operation === 'CREATE') return { ...known, since: at - (isFinal ? MAX_STORING_MS : MAX_CLOCK_SKEW_MS) };
  const stamp = lastWrite(object);
  const since = stamp > at - MAX_CLOCK_SKEW_MS ? stamp : at;
  return { ...known, since, oldVersion: String(oldObject?.metadata?.resourceVersion) };
}

/** Whether the write that a batch is about has been stored. Undefined is "not yet". */
export async function wasStored(
  { subject, at, write }: Batch,
  history: History | undefined,
): Promise<boolean | undefined> {
  const { uid, resourceVersion } = history?.live.metadata ?? {};
  if (!write) return uid === subject.uid;
  const { oldVersion, since } = write;
  const isRecent = Date.now() - at <= MAX_STORING_MS;
  const notYet = isRecent ? undefined : false;
  if (!history) return oldVersion === undefined ? notYet : false;
  if (uid !== (subject.uid ?? uid)) return false;
  const { live } = history;
  const isAdmitted = async (version: Resource): Promise<boolean> =>
    // A later webhook may have cleared the managed fields, and a mutation has nothing else to be known by.
    (!write.isFinal && !version.metadata?.managedFields) || write.digest === (await digestOf(version, write.isFinal));
  if (oldVersion === undefined) {
    if (creationTime(live) <= since || creationTime(live) >= at + MAX_STORING_MS) return false;
    if (await isAdmitted(live)) return true;
  } else if (resourceVersion === oldVersion) return notYet;
  const next = await history.versionAfter(oldVersion);
  if (typeof next === 'object') return isAdmitted(next);
  // The API server keeps minutes of history, so a recent write cannot have expired from it.
  if (next === 'none' || (next === 'expired' && isRecent)) return false;
  // An update that only removes fields gets no new stamp, and managed fields can be cleared.
  return oldVersion === undefined || !live.metadata?.managedFields || lastWrite(live) >= since || isAdmitted(live);
}

export function creationTime({ metadata }: Resource): number {
  return Date.parse(metadata?.creationTimestamp ?? '') || 0;
}

/** The second in which a write last set a field, by the API server's clock. Writes to subresources count apart. */
export function lastWrite(resource: Resource | null | undefined, ofSubresources = false): number {
  return objectsAt(resource, 'metadata', 'managedFields')
    .filter(({ subresource }) => Boolean(subresource) === ofSubresources)
    .reduce((latest, { time }) => Math.max(latest, Date.parse(String(time)) || 0), 0);
}

function digestOf(resource: Resource, isFinal: boolean): Promise<string> {
  const { resourceVersion: _version, generation: _count, ...metadata } = resource.metadata ?? {};
  // The API server notes who set which fields before it calls the mutating webhooks.
  if (!isFinal) return digestStored(metadata.managedFields);
  // A new resource's status gets its defaults only when it is read back.
  if (resource.kind !== 'Secret') return digestStored({ ...resource, metadata, status: null });
  // A digest of a Secret's data would let it be guessed, and an annotation may hold a copy.
  return digestStored([metadata.managedFields, metadata.labels, Object.keys(objectAt(resource, 'data')).sort()]);
}
