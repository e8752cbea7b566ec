// The stored form of pending work: one UpdateRequest in the server's namespace for each request and policy.
import type { AdmissionRequest } from '../../../kube/admission.ts';
import type { Resource } from '../../../kube/resource.ts';
import type { JsonPath } from '../../../values/json.ts';
import type { WorkRule } from '../rules.ts';

export const UPDATE_REQUESTS = { group: 'kyverno.io', version: 'v2', resource: 'updaterequests' };
export const WORK_LABEL = 'thyra/work';
/** Its value is the same for all records about one trigger and policy, and their names start with it. */
export const GROUP_LABEL = 'thyra/trigger';
/** With this annotation, an administrator vouches for a request that the cluster can no longer show. */
export const CONFIRMED_ANNOTATION = 'thyra/confirmed';

/** The types of work that admission causes, each with its name in labels, metrics and Events. */
export const WORK_NAMES = { generate: 'generate', mutateExisting: 'mutate' } as const;

export type TriggeredType = keyof typeof WORK_NAMES;

export type TriggeredRule = WorkRule<TriggeredType>;

/** What was noted before a request was admitted, by which the leader can tell whether this very change was stored. */
export type Evidence = {
  recordedAt: number;
  /** Whether the cluster showed the trigger as the request said it was. It is false if the server could not read it. */
  wasChecked: boolean;
  /** The UID of the Pod that an eviction or a binding is about. */
  podUid?: string;
  /** A resourceVersion from which a watch gives the trigger's next change. */
  watchFrom?: string;
  /** Digests of the object before and after an update, and of the values that the update gave the changed fields. */
  update?: { before: string; after: string; paths: JsonPath[]; values: string };
};

/** A request that was admitted, and that some rules of one policy have yet to act on. */
export type PendingRequest = {
  /** It lacks the bodies that the stored trigger can stand in for. */
  admission: AdmissionRequest;
  /** The rules that may match. */
  rules: string[];
  /** The synchronized rules that may have matched before this request, and may no longer. */
  retracts: string[];
  /** The trigger's resourceVersion before an update. */
  supersedes?: string;
  evidence?: Evidence;
  /** This is set for work that comes from the leader itself and not from a review. */
  isConfirmed?: boolean;
  /** Whether the rule may only take over resources that already exist. */
  onlyAdopts?: boolean;
};

export type RecordSpec = {
  requestType: string;
  policy: string;
  policyKey: string;
  resource: { apiVersion: string; kind: string; namespace: string; name: string; uid: string };
  requests?: PendingRequest[];
  /** Stands in for `requests` that are sealed or large. Their text is either here, or split over `parts` objects. */
  packed?: { isSealed: boolean; text?: string; parts?: number };
};

export type RecordStatus = {
  state?: 'Failed';
  message?: string;
  retryCount?: number;
  /** The UIDs of the requests that the cluster has confirmed. The evidence for that does not last. */
  confirmed?: string[];
  /** `UID rule` for each rule that has finished with a request, and a digest for each step of one that has not. */
  done?: string[];
};

export interface PendingRecord {
  readonly name: string;
  readonly resourceVersion: string;
  readonly isVouchedFor: boolean;
  readonly spec: RecordSpec;
  readonly status: RecordStatus;
}

export function parseRecord({ metadata, spec, status = {} }: Resource): PendingRecord {
  const { name = '', resourceVersion = '', annotations } = metadata ?? {};
  const isVouchedFor = annotations?.[CONFIRMED_ANNOTATION] === 'true';
  return { name, resourceVersion, isVouchedFor, spec: spec as unknown as RecordSpec, status: status as RecordStatus };
}

/** The value of `GROUP_LABEL` for the record of this name. */
export function groupOf(name: string): string {
  return name.split('-', 2).join('-');
}

/** Whether a request is a call, such as `pods/exec` or an eviction, whose body is never stored. */
export function isCall({ subResource, operation }: AdmissionRequest): boolean {
  return Boolean(subResource) && operation !== 'UPDATE';
}

export function isAboutSecret({ resource }: AdmissionRequest): boolean {
  return resource.group === '' && resource.resource === 'secrets';
}
