// A review is only a hint: it may be forged, or the request may be denied after Thyra has admitted it.
// `observe` reads the trigger before the request is admitted, and `confirm` asks later whether the cluster went from
// that state to the one that the request asked for.
import { setTimeout as sleep } from 'node:timers/promises';
import { ApiError, hasStatus, tolerate } from '../../../cluster/api-error.ts';
import type { Cluster } from '../../../cluster/cluster.ts';
import type { Collection } from '../../../cluster/paths.ts';
import { inSlices } from '../../../pacing/slices.ts';
import type { AdmissionRequest } from '../../../kube/admission.ts';
import type { Resource } from '../../../kube/resource.ts';
import { deepEqual, isObject, type Json, type JsonPath, objectsAt, own, valueAt } from '../../../values/json.ts';
import { digestStored } from '../digest.ts';
import { type Evidence, isCall, type PendingRequest, type RecordSpec } from './record.ts';

const MAX_CHANGED_PATHS = 64;
const MAX_READ_MS = 2000;
const MAX_WATCH_MS = 10_000;
/** A watch gives past changes at once, and one that has none to give stays silent. */
const MAX_HISTORY_MS = 2000;
// The API server stamps an object before it calls its validating webhooks, and by its own clock.
const MAX_STAMP_AGE_MS = 15_000;

type Trigger = RecordSpec['resource'];

export interface Observation {
  /** The request, with the old object as the cluster has it. */
  readonly admission: AdmissionRequest;
  readonly evidence: Evidence;
  readonly supersedes?: string;
}

/** `unknown` means that the request may still be stored, and `unproven` that the cluster no longer shows if it was. */
export type Confirmation = 'stored' | 'unknown' | 'unproven' | 'never';

/**
 * Gives undefined for a request that cannot be stored as it claims, or that would change nothing. A request that
 * `mustProceed` waits only briefly for a read, and is otherwise treated as one whose trigger may not be read.
 */
export async function observe(
  cluster: Cluster,
  trigger: Trigger,
  admission: AdmissionRequest,
  mustProceed = false,
): Promise<Observation | undefined> {
  const attempt = <T>(read: Promise<T>): Promise<T | undefined> =>
    mustProceed ? Promise.race([read.catch(() => undefined), sleep(MAX_READ_MS, undefined, { ref: false })]) : read;
  const type = await cluster.discovery.resolve(trigger.apiVersion, trigger.kind);
  const isConsistent =
    type.resource === admission.resource.resource &&
    (!type.namespaced || trigger.namespace === admission.namespace) &&
    trigger.name === (admission.name || trigger.name);
  if (!isConsistent || !trigger.name || !type.verbs.includes('get')) return undefined;
  const seen = await attempt(tolerate(readWithPlace(cluster, trigger, admission), 403));
  const evidence: Evidence = { recordedAt: Date.now(), wasChecked: seen !== undefined };
  const live = seen?.live;
  if (isCall(admission)) {
    const isBound = admission.subResource === 'binding' && valueAt(live, ['spec', 'nodeName']) !== undefined;
    return seen && (!live || isBound)
      ? undefined
      : { admission, evidence: { ...evidence, podUid: live?.metadata?.uid } };
  }
  const exists = live?.metadata?.uid === trigger.uid;
  // Only the API server knows the UID of an object that is not stored yet.
  if (admission.operation === 'CREATE') return exists ? undefined : { admission, evidence };
  if (seen && !exists) return undefined;
  const oldObject = live ?? admission.oldObject;
  if (admission.operation === 'DELETE') {
    const watchFrom = seen ? undefined : await attempt(presentVersion(cluster));
    return { admission: { ...admission, oldObject }, evidence: { ...evidence, watchFrom } };
  }
  const supersedes = oldObject?.metadata?.resourceVersion;
  // If the API server worked from a stale object, it meets a conflict and sends another review.
  if (!supersedes || supersedes !== admission.oldObject?.metadata?.resourceVersion) return undefined;
  const [before, after] = [contentOf(oldObject), contentOf(admission.object)];
  const paths: JsonPath[] = [];
  await inSlices(findChanges(before, after, [], paths));
  if (paths.length === 0) return undefined;
  const update = {
    before: await digestStored(before),
    after: await digestStored(after),
    paths,
    values: await valuesAt(after, paths),
  };
  return { admission: { ...admission, oldObject }, supersedes, evidence: { ...evidence, watchFrom: seen?.at, update } };
}

export interface ConfirmInputs {
  readonly trigger: Trigger;
  /** What now has the trigger's name. */
  readonly live: Resource | undefined;
  /** All pending requests about the same trigger. */
  readonly siblings: readonly PendingRequest[];
  /** Whether it matters who made the change, so that the same state reached in another way does not count. */
  readonly isStrict: boolean;
}

export async function confirm(cluster: Cluster, request: PendingRequest, given: ConfirmInputs): Promise<Confirmation> {
  const { admission, evidence, supersedes } = request;
  const uid = evidence?.podUid ?? given.trigger.uid;
  const live = given.live?.metadata?.uid === uid ? given.live : undefined;
  const isGone = !live || live.metadata?.deletionTimestamp !== undefined;
  if (isCall(admission)) {
    // Only these two calls leave a trace in the cluster.
    if (evidence?.podUid && admission.subResource === 'eviction') return isGone ? 'stored' : 'unknown';
    if (!evidence?.podUid || admission.subResource !== 'binding') return 'stored';
    return valueAt(live, ['spec', 'nodeName']) === valueAt(admission.object, ['target', 'name']) ? 'stored' : 'unknown';
  }
  if (admission.operation === 'DELETE') {
    if (!isGone) return 'unknown';
    if (evidence?.wasChecked !== false) return 'stored';
    // Without rules to run, the request can only retract, which needs no proof.
    if (request.rules.length === 0) return 'never';
    return (await showsDeletion(cluster, evidence, { ...given, live })) ? 'stored' : 'unproven';
  }
  if (!live) return admission.operation === 'CREATE' ? 'unknown' : 'never';
  if (live.metadata?.resourceVersion === supersedes) return 'unknown';
  if (evidence?.wasChecked === false && stampOf(live, admission) < evidence.recordedAt - MAX_STAMP_AGE_MS)
    return 'never';
  if (!evidence?.update) return 'stored';
  return (await showsUpdate(cluster, request, evidence.update, { ...given, live })) ? 'stored' : 'never';
}

/** Whether the leader has to read the trigger to confirm a request or to act on it. */
export function needsTrigger({ admission, evidence }: PendingRequest): boolean {
  return (
    !isCall(admission) || (Boolean(evidence?.podUid) && ['eviction', 'binding'].includes(admission.subResource ?? ''))
  );
}

/** Whether a trigger that could not be read before its deletion did exist then. An absence alone could be forged. */
async function showsDeletion(
  cluster: Cluster,
  { recordedAt, watchFrom }: Evidence,
  { trigger, live }: ConfirmInputs,
): Promise<boolean> {
  if (live) {
    const { deletionTimestamp = '', deletionGracePeriodSeconds } = live.metadata ?? {};
    const deletedAt = Date.parse(deletionTimestamp) - 1000 * Number(deletionGracePeriodSeconds ?? 0);
    return deletedAt >= recordedAt - MAX_STAMP_AGE_MS;
  }
  const next = watchFrom && (await nextVersion(cluster, trigger, watchFrom, MAX_HISTORY_MS).catch(() => undefined));
  return !!next && next.metadata?.uid === trigger.uid;
}

/** The present point in the cluster's history. All types share one, so a type that may be listed will do. */
async function presentVersion(cluster: Cluster): Promise<string | undefined> {
  const collection = { group: '', version: 'v1', resource: 'namespaces', fieldSelector: 'metadata.name=default' };
  const page = await cluster.api.pages(collection).next();
  return page.done ? undefined : page.value.resourceVersion;
}

async function showsUpdate(
  cluster: Cluster,
  { admission, evidence }: PendingRequest,
  { after, paths, values }: NonNullable<Evidence['update']>,
  { trigger, live, siblings, isStrict }: ConfirmInputs,
): Promise<boolean> {
  const subresource = projectionOf(trigger, admission);
  const content = contentOf(subresource ? await cluster.read({ ...trigger, subresource }) : live);
  if (!isStrict && (await digestStored(content)) === after) return true;
  const next = evidence?.watchFrom && (await nextVersion(cluster, trigger, evidence.watchFrom));
  if (next) return (await digestStored(contentOf(next))) === after;
  // The API server keeps only minutes of history. Past that, the changed fields or a later request must show the update.
  return (
    (await valuesAt(content, paths)) === values ||
    siblings.some((other) => other.evidence?.wasChecked && other.evidence.update?.before === after)
  );
}

/** A list of one name also gives the point in the cluster's history at which it was read. */
async function readWithPlace(
  cluster: Cluster,
  trigger: Trigger,
  admission: AdmissionRequest,
): Promise<{ live: Resource | undefined; at?: string }> {
  const subresource = projectionOf(trigger, admission);
  if (admission.operation === 'UPDATE' && !subresource) {
    const page = await tolerate(cluster.api.pages(await onlyTrigger(cluster, trigger)).next(), 400, 403, 405);
    if (page && !page.done) return { live: page.value.items[0], at: page.value.resourceVersion };
  }
  return { live: await cluster.read({ ...trigger, subresource }) };
}

/**
 * The trigger as its first change after a resourceVersion left it. It gives undefined if the API server will not say.
 */
async function nextVersion(
  cluster: Cluster,
  trigger: Trigger,
  since: string,
  limitMs = MAX_WATCH_MS,
): Promise<Resource | undefined> {
  const watch = new AbortController();
  const timer = setTimeout(() => watch.abort(), limitMs);
  try {
    for await (const { type, object } of cluster.api.watch(await onlyTrigger(cluster, trigger), since, watch.signal)) {
      if (type === 'ERROR') throw new ApiError(Number(object.code), String(object.message));
      if (type !== 'BOOKMARK') return object;
    }
    throw new Error('the watch of a trigger ended early');
  } catch (error) {
    if (hasStatus(error, 403, 405, 410)) return undefined;
    throw error;
  } finally {
    clearTimeout(timer);
    watch.abort();
  }
}

async function onlyTrigger(cluster: Cluster, trigger: Trigger): Promise<Collection> {
  return {
    ...(await cluster.locate(trigger)),
    fieldSelector: `metadata.name=${trigger.name.replace(/[\\,=]/g, '\\$&')}`,
  };
}

/** The subresource of an update whose body, such as a Scale, is of another kind than the trigger. */
function projectionOf({ kind }: Trigger, admission: AdmissionRequest): string | undefined {
  return admission.operation === 'UPDATE' && admission.kind.kind !== kind ? admission.subResource : undefined;
}

/** An object without the fields that the API server fills in as it stores it. */
function contentOf(resource: Resource | null | undefined): Json {
  const {
    resourceVersion: _version,
    generation: _count,
    managedFields: _fields,
    ...metadata
  } = resource?.metadata ?? {};
  return { ...resource, metadata };
}

/** Adds the paths at which two values differ, up to the limit. It yields now and then, since they may be large. */
function* findChanges(
  before: Json | undefined,
  after: Json | undefined,
  path: JsonPath,
  found: JsonPath[],
): Generator<void, void> {
  const [old = {}, now = {}] = [before, after];
  if (!isObject(old) || !isObject(now)) {
    if (!deepEqual(before, after)) found.push(path);
    return yield;
  }
  let isEmpty = true;
  for (const map of [old, now]) {
    for (const [at, key] of Object.keys(map).entries()) {
      if (found.length === MAX_CHANGED_PATHS) return;
      if (at % 1000 === 0) yield;
      isEmpty = false;
      const [was, is] = [own(old, key), own(now, key)];
      if (was !== is && (map === old || was === undefined)) yield* findChanges(was, is, [...path, key], found);
    }
  }
  if (isEmpty && (before === undefined) !== (after === undefined)) found.push(path);
}

function valuesAt(content: Json, paths: readonly JsonPath[]): Promise<string> {
  return digestStored(paths.map((path) => ({ value: valueAt(content, path) })));
}

/** When the API server says that the object was created or, for an update, last changed. */
function stampOf(live: Resource, { operation }: AdmissionRequest): number {
  const changes = operation === 'UPDATE' ? objectsAt(live, 'metadata', 'managedFields').map(({ time }) => time) : [];
  return Math.max(...[live.metadata?.creationTimestamp, ...changes].map((time) => Date.parse(String(time)) || 0));
}
