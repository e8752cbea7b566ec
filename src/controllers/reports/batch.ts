// A batch is the results of one review, or of one piece of background work, on their way to a resource's report.
// A review is only a hint, so its rows are written once the cluster shows that its write was stored.
import type { ReportRow } from '../../engine/report.ts';
import type { AdmissionRequest } from '../../kube/admission.ts';
import type { Resource } from '../../kube/resource.ts';
import { objectAt, objectsAt } from '../../values/json.ts';
import type { ObjectReference } from '../events/event.ts';
import { digestLarge } from '../framework/digest.ts';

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

/** What the cluster must show of a write. A creation has only `since`. */
export interface AdmittedWrite {
  /** The API server's stamp on the resource is no older than this. */
  readonly since: number;
  readonly oldVersion?: string;
  /** An update that only removes fields gets no new stamp. It is known by this digest of the resource. */
  readonly content?: string;
}

export function creationOf({ object }: AdmissionRequest, at: number): AdmittedWrite {
  // A resource has no UID yet while it is being mutated, so only its age tells it from an older one of that name.
  return { since: at - (object?.metadata?.uid ? MAX_STORING_MS : MAX_CLOCK_SKEW_MS) };
}

export async function updateOf({ object, oldObject }: AdmissionRequest, at: number): Promise<AdmittedWrite> {
  const oldVersion = String(oldObject?.metadata?.resourceVersion);
  const since = lastWrite(object);
  if (since > at - MAX_CLOCK_SKEW_MS) return { oldVersion, since };
  return { oldVersion, since: at, content: await contentDigest(object ?? {}) };
}

/** Whether the write that a batch is about has been stored. Undefined is "not yet". */
export async function wasStored(
  { subject, at, write }: Batch,
  live: Resource | undefined,
): Promise<boolean | undefined> {
  const { uid, resourceVersion } = live?.metadata ?? {};
  if (!write) return uid === subject.uid;
  const notYet = Date.now() - at > MAX_STORING_MS ? false : undefined;
  if (write.oldVersion === undefined) {
    if (!live) return notYet;
    const createdAt = creationTime(live);
    return uid === (subject.uid ?? uid) && createdAt > write.since && createdAt < at + MAX_STORING_MS;
  }
  if (!live || uid !== subject.uid) return false;
  if (resourceVersion === write.oldVersion) return notYet;
  // Managed fields can be cleared, and then there are no stamps to go by.
  const isStamped = !live.metadata?.managedFields || lastWrite(live) >= write.since;
  return isStamped || write.content === (await contentDigest(live));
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

function contentDigest(resource: Resource): Promise<string> {
  const { apiVersion: _version, status: _status, metadata, ...content } = resource;
  // A digest of a Secret would let its data be guessed.
  const body = content.kind === 'Secret' ? Object.keys(objectAt(resource, 'data')).sort() : content;
  return digestLarge([metadata?.labels ?? {}, body]);
}
