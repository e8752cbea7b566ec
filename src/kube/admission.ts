import type { Json, JsonObject } from '../values/json.ts';
import type { GroupVersionKind, GroupVersionResource, Resource } from './resource.ts';

export const OPERATIONS = ['CREATE', 'UPDATE', 'DELETE', 'CONNECT'] as const;

export type Operation = (typeof OPERATIONS)[number];

/** A request for one of these subresources is a CONNECT, and no other request is. */
export const CONNECT_SUBRESOURCES = ['exec', 'attach', 'portforward', 'proxy'];

export type UserInfo = {
  username?: string;
  uid?: string;
  groups?: string[];
  extra?: Record<string, string[]>;
};

/** The `request` of an AdmissionReview (admission.k8s.io/v1). Hosts with no API server build one. */
export type AdmissionRequest = {
  uid: string;
  kind: GroupVersionKind;
  resource: GroupVersionResource;
  subResource?: string;
  requestKind?: GroupVersionKind;
  requestResource?: GroupVersionResource;
  requestSubResource?: string;
  name?: string;
  namespace?: string;
  operation: Operation;
  userInfo: UserInfo;
  object?: Resource | null;
  oldObject?: Resource | null;
  dryRun?: boolean;
  options?: Json;
};

export type AdmissionResponse = {
  uid: string;
  allowed: boolean;
  status?: {
    status?: string;
    code?: number;
    reason?: string;
    message: string;
    metadata?: JsonObject;
    details?: JsonObject;
  };
  patchType?: 'JSONPatch';
  patch?: string;
  warnings?: string[];
  auditAnnotations?: Record<string, string>;
};
