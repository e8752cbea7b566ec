// Writes, reads and removes pending records. A record of any size fits, since a large one is split over several objects.
import { randomBytes } from 'node:crypto';
import { promisify } from 'node:util';
import { deflate, inflate } from 'node:zlib';
import { tolerate } from '../../../cluster/api-error.ts';
import { withoutManagedFields } from '../../../cluster/cache.ts';
import type { Address } from '../../../cluster/paths.ts';
import { formatLongJson, parseLongJson } from '../../../pacing/slices.ts';
import { parentKind } from '../../../engine/request-scope.ts';
import type { AdmissionRequest } from '../../../kube/admission.ts';
import { formatApiVersion } from '../../../kube/resource.ts';
import { LAST_APPLIED } from '../../../runtime/reads.ts';
import { type JsonObject, objectAt } from '../../../values/json.ts';
import { digest } from '../digest.ts';
import { RuleFailure } from '../failures.ts';
import type { Host } from '../host.ts';
import { policyKey } from '../rules.ts';
import {
  GROUP_LABEL,
  groupOf,
  isAboutSecret,
  isCall,
  type PendingRecord,
  type PendingRequest,
  type RecordSpec,
  type RecordStatus,
  type TriggeredRule,
  UPDATE_REQUESTS,
  WORK_LABEL,
  WORK_NAMES,
} from './record.ts';
import { seal, sealingKey, unseal } from './seal.ts';

// The leader keeps every record in memory, but reads parts only while it works on them.
const MAX_INLINE_CHARACTERS = 16_000;
// etcd takes objects of up to 1.5 MiB.
const PART_CHARACTERS = 1_000_000;
const TYPE = { apiVersion: formatApiVersion(UPDATE_REQUESTS), kind: 'UpdateRequest' };

/** Where a request's records belong: their group, and all of their spec but the request. */
export interface RecordHeader {
  readonly group: string;
  readonly work: string;
  readonly spec: RecordSpec;
}

export function headerOf(host: Host, { policy, work }: TriggeredRule, admission: AdmissionRequest): RecordHeader {
  const { name, namespace, uid = '' } = (admission.object ?? admission.oldObject)?.metadata ?? {};
  const resource = {
    apiVersion: formatApiVersion(admission.resource),
    kind: parentKind(admission, host.ports).kind,
    namespace: (admission.subResource ? admission.namespace : namespace) ?? '',
    name: (admission.subResource ? admission.name : name) ?? '',
    uid: isCall(admission) ? '' : uid,
  };
  const spec = {
    requestType: work.requestType,
    policy: policy.namespace ? `${policy.namespace}/${policy.name}` : policy.name,
    policyKey: policyKey(policy),
    resource,
  };
  const workName = WORK_NAMES[work.type];
  return { group: `ur-${digest([workName, spec.policyKey, resource.uid || resource])}`, work: workName, spec };
}

/** A request without the bodies that the stored trigger can stand in for, or that its rules do not read. */
export function trimmed(admission: AdmissionRequest, keeps: { oldObject: boolean; data: boolean }): AdmissionRequest {
  const { object, oldObject, subResource } = admission;
  let old = keeps.oldObject && oldObject ? withoutManagedFields(oldObject) : null;
  if (old && isAboutSecret(admission) && !keeps.data) {
    const { data: _data, metadata = {}, ...rest } = old;
    const { [LAST_APPLIED]: _copy, ...annotations } = metadata.annotations ?? {};
    old = { ...rest, metadata: { ...metadata, ...(metadata.annotations && { annotations }) } };
  }
  return { ...admission, object: subResource && object ? withoutManagedFields(object) : null, oldObject: old };
}

/** Stores a record. A second one with the same `id` is the same work, and is not stored. */
export async function storeRecord(
  host: Host,
  { group, work, spec }: RecordHeader,
  request: PendingRequest,
  id = randomBytes(6).toString('hex'),
): Promise<void> {
  const { api } = host.cluster;
  const collection = { ...UPDATE_REQUESTS, namespace: host.namespace };
  const name = `${group}-${id}`;
  const { content, parts } = await pack(host, name, request);
  const metadata = { name, labels: { [WORK_LABEL]: work, [GROUP_LABEL]: group } };
  const record = { ...TYPE, metadata, spec: { ...spec, ...content } as unknown as JsonObject };
  const stored = await tolerate(api.create(collection, record), 409);
  if (!stored) return;
  const ownerReferences = [{ ...TYPE, name, uid: stored.metadata?.uid ?? '' }];
  for (const [at, text] of parts.entries()) {
    await api.create(collection, { ...TYPE, metadata: { name: `${name}-${at}`, ownerReferences }, spec: { text } });
  }
}

/** Hands work that needs no confirmation to the processor, which retries it until it is done and shows why it waits. */
export function recordConfirmed(
  host: Host,
  owner: TriggeredRule,
  admission: AdmissionRequest,
  options: { retracts?: boolean; onlyAdopts?: boolean } = {},
): Promise<void> {
  const { reads, rule } = owner;
  const keeps = { oldObject: reads.oldObject || admission.operation === 'DELETE', data: reads.secretData };
  const request = {
    admission: trimmed(admission, keeps),
    rules: [rule.name],
    retracts: options.retracts ? [rule.name] : [],
    isConfirmed: true,
    ...(options.onlyAdopts && { onlyAdopts: true }),
  };
  const id = digest([rule.name, admission.uid, admission.operation, admission.userInfo, options]).slice(0, 12);
  return storeRecord(host, headerOf(host, owner, admission), request, id);
}

/** The requests of a record, or undefined while some of its parts are missing. */
export async function readRequests(host: Host, { name, spec }: PendingRecord): Promise<PendingRequest[] | undefined> {
  if (!spec.packed) return spec.requests ?? [];
  let { text = '' } = spec.packed;
  for (let at = 0; at < (spec.packed.parts ?? 0); at++) {
    const part = await host.cluster.api.get(addressOf(host, `${name}-${at}`));
    if (!part) return undefined;
    text += String(objectAt(part, 'spec').text);
  }
  let bytes: Buffer = Buffer.from(text, 'base64');
  if (spec.packed.isSealed) {
    const key = await sealingKey(host);
    try {
      bytes = unseal(key, name, bytes);
    } catch {
      throw new RuleFailure(`the record does not open with the key in the Secret ${host.name}-records`);
    }
  }
  return [(await parseLongJson(await promisify(inflate)(bytes))) as unknown as PendingRequest];
}

export async function writeStatus(host: Host, name: string, status: RecordStatus): Promise<void> {
  const address = { ...addressOf(host, name), subresource: 'status' };
  await tolerate(host.cluster.api.patch(address, 'merge', { status }), 404);
}

/** Gives false if the record has changed since it was read. Only one that holds several requests can gain another. */
export async function removeRecord(host: Host, { name, resourceVersion, spec }: PendingRecord): Promise<boolean> {
  const { api } = host.cluster;
  for (let at = 0; at < (spec.packed?.parts ?? 0); at++) await api.delete(addressOf(host, `${name}-${at}`));
  const options: JsonObject = name === groupOf(name) ? { preconditions: { resourceVersion } } : {};
  return (await tolerate(api.delete(addressOf(host, name), options), 409)) !== undefined;
}

function addressOf({ namespace }: Host, name: string): Address & { name: string } {
  return { ...UPDATE_REQUESTS, namespace, name };
}

async function pack(
  host: Host,
  name: string,
  request: PendingRequest,
): Promise<{ content: Pick<RecordSpec, 'requests' | 'packed'>; parts: string[] }> {
  const plain = await formatLongJson(request);
  // Even a digest of a Secret would let its data be guessed.
  const isSealed = isAboutSecret(request.admission) && Boolean(request.admission.oldObject ?? request.evidence?.update);
  if (!isSealed && plain.length <= MAX_INLINE_CHARACTERS) return { content: { requests: [request] }, parts: [] };
  // Compression would let the length of a sealed record say something of its content.
  const bytes = await promisify(deflate)(plain, { level: isSealed ? 0 : 1 });
  const text = (isSealed ? seal(await sealingKey(host), name, bytes) : bytes).toString('base64');
  if (text.length <= MAX_INLINE_CHARACTERS) return { content: { packed: { isSealed, text } }, parts: [] };
  const parts = Array.from({ length: Math.ceil(text.length / PART_CHARACTERS) }, (_, at) =>
    text.slice(at * PART_CHARACTERS, (at + 1) * PART_CHARACTERS),
  );
  return { content: { packed: { isSealed, parts: parts.length } }, parts };
}
