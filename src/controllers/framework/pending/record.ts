import { withoutManagedFields } from '../../../cluster/cache.ts';
import type { AdmissionRequest } from '../../../kube/admission.ts';
import { formatApiVersion, type Resource } from '../../../kube/resource.ts';
import { deepEqual, type JsonObject } from '../../../values/json.ts';
import { digest } from '../digest.ts';
import { policyKey, type WorkRule } from '../rules.ts';
import type { Triggered } from './work.ts';

export const UPDATE_REQUESTS = { group: 'kyverno.io', version: 'v2', resource: 'updaterequests' };
export const WORK_LABEL = 'thyra/work';

const MAX_REQUESTS = 8;
// Below etcd's limit of 1.5 MiB, with room for one more request.
const MAX_RECORD_CHARACTERS = 700_000;

/** A request that was admitted, and that some rules of one policy have yet to act on. */
export type PendingRequest = {
  /** Without the bodies that the stored trigger can stand in for. */
  admission: AdmissionRequest;
  /** The rules that may match. */
  rules: string[];
  /** The synchronized rules that may have matched before this request, and may no longer. */
  retracts: string[];
  /** The trigger's version before an update. The update is stored once the trigger has another. */
  supersedes?: string;
};

export type RecordSpec = {
  requestType: string;
  policy: string;
  policyKey: string;
  resource: { apiVersion: string; kind: string; namespace: string; name: string; uid: string };
  requests: PendingRequest[];
};

export function triggerOf({ object, oldObject }: AdmissionRequest): Resource {
  return object ?? oldObject ?? {};
}

/** Whether the request itself is all there is to act on: nothing that is stored says how it ended. */
export function isFleeting({ subResource, operation }: AdmissionRequest): boolean {
  return Boolean(subResource) && operation !== 'UPDATE';
}

export function pendingRequest(
  admission: AdmissionRequest,
  rules: string[],
  retracts: string[],
  needsOld: boolean,
): PendingRequest {
  const { operation, subResource } = admission;
  const object = admission.object && withoutManagedFields(admission.object);
  const oldObject = admission.oldObject && withoutManagedFields(admission.oldObject);
  const keepsOld = operation === 'DELETE' ? rules.length > 0 : needsOld;
  // An update that changes nothing is never stored, and leaves the version as it was.
  const supersedes = operation === 'UPDATE' && !deepEqual(object, oldObject) && oldObject?.metadata?.resourceVersion;
  return {
    admission: { ...admission, object: subResource ? object : null, oldObject: keepsOld ? oldObject : null },
    rules,
    retracts,
    ...(supersedes && { supersedes }),
  };
}

/** A record with no requests. Its name is the same for every request about one trigger and policy. */
export function emptyRecord(
  work: string,
  { policy, work: { requestType } }: WorkRule<Triggered>,
  admission: AdmissionRequest,
  parentKind: string,
): Resource {
  const { name, namespace, uid } = triggerOf(admission).metadata ?? {};
  const resource = {
    apiVersion: formatApiVersion(admission.resource),
    kind: parentKind,
    namespace: namespace ?? (admission.subResource ? (admission.namespace ?? '') : ''),
    name: name || admission.name || '',
    uid: isFleeting(admission) ? '' : (uid ?? ''),
  };
  const spec: RecordSpec = {
    requestType,
    policy: policy.namespace ? `${policy.namespace}/${policy.name}` : policy.name,
    policyKey: policyKey(policy),
    resource,
    requests: [],
  };
  return {
    apiVersion: formatApiVersion(UPDATE_REQUESTS),
    kind: 'UpdateRequest',
    metadata: {
      name: `ur-${digest([work, spec.policyKey, resource.uid || resource])}`,
      labels: { [WORK_LABEL]: work },
    },
    spec: spec as unknown as JsonObject,
  };
}

export function specOfRecord(record: Resource): RecordSpec {
  return record.spec as unknown as RecordSpec;
}

export function withRequests(record: Resource, requests: readonly PendingRequest[]): Resource {
  const kept = [...requests];
  // Each acts on the trigger as it is stored, so those between the first and the last add least.
  const isTooBig = (): boolean =>
    JSON.stringify(kept, (_, part: unknown) => (typeof part === 'bigint' ? 0 : part)).length > MAX_RECORD_CHARACTERS;
  while (kept.length > 2 && (kept.length > MAX_REQUESTS || isTooBig())) {
    // Two updates merge without loss. Any other request, such as a deletion, goes only if there are no such two.
    const at = Math.max(
      kept.findIndex((each, index) => index > 0 && isUpdate(each) && isUpdate(kept[index + 1])),
      1,
    );
    kept.splice(at, 2, absorb(kept[at + 1]!, kept[at]!));
  }
  return {
    ...withoutManagedFields(record),
    spec: { ...specOfRecord(record), requests: kept } as unknown as JsonObject,
  };
}

function isUpdate(request: PendingRequest | undefined): boolean {
  return request?.admission.operation === 'UPDATE';
}

/** Two updates in a row, as one that starts where the first did. */
function absorb(later: PendingRequest, earlier: PendingRequest): PendingRequest {
  if (!isUpdate(later) || !isUpdate(earlier)) return later;
  return {
    admission: { ...later.admission, oldObject: earlier.admission.oldObject ?? later.admission.oldObject },
    rules: [...new Set([...earlier.rules, ...later.rules])],
    retracts: [...new Set([...earlier.retracts, ...later.retracts])],
    ...(earlier.supersedes && { supersedes: earlier.supersedes }),
  };
}
