import type { UserInfo } from '../kube/admission.ts';
import type { Discovery } from '../kube/discovery.ts';
import type { GroupVersionKind, Resource } from '../kube/resource.ts';
import type { LabelSelector } from '../kube/selector.ts';
import type { Json, JsonObject } from '../values/json.ts';
import type { ImagePorts } from './image-ports.ts';
import type { Scheduler } from './scheduler.ts';
import { EvaluationError } from '../values/errors.ts';

export type Awaitable<T> = T | Promise<T>;

/** Goes on at once with a value that is there already, so that the fast path makes no promise. */
export function andThen<T, U>(value: Awaitable<T>, next: (value: T) => Awaitable<U>): Awaitable<U> {
  return value instanceof Promise ? value.then(next) : next(value);
}

export type ResourceRef = { apiVersion: string; kind: string; namespace?: string; name: string; subresource?: string };

/** With no namespace, a namespaced kind is listed in all of them. */
export type ResourceQuery = { apiVersion: string; kind: string; namespace?: string; selector?: LabelSelector };

/** A call to the Kubernetes API. The path may hold a query. */
export type ApiCall = { method: 'GET' | 'POST'; path: string; body?: Json };

export type HttpCall = {
  method: 'GET' | 'POST';
  url: string;
  headers?: Record<string, string>;
  body?: Json;
  caBundle?: string;
};

export type HttpReply = { status: number; body: Json };

/** The `spec` of a SubjectAccessReview. */
export type AccessQuery = {
  user: UserInfo;
  resourceAttributes?: JsonObject;
  nonResourceAttributes?: { path: string; verb: string };
};

export type AccessReply = { allowed: boolean; reason?: string; error?: string };

export type Roles = { roles: string[]; clusterRoles: string[] };

/**
 * All that the engine can learn of the world. A port that has its answer at hand returns it, and the request stays
 * synchronous. One that returns a promise suspends the policy that asked. One that throws makes that rule an error.
 */
export interface Ports {
  /** Milliseconds since the epoch. Read once a request. */
  now(): number;
  /** Gives a number from 0 up to but not including 1. */
  random(): number;
  discovery(): Discovery;
  /** The OpenAPI schema of a custom resource. Built-in kinds are known to the engine. */
  customSchema(kind: GroupVersionKind): Awaitable<JsonObject | undefined>;
  /** The roles that are bound to a user, as `namespace:name`, and the cluster roles. */
  roles(user: UserInfo): Awaitable<Roles>;
  /** Gives undefined where there is no such resource. Namespaces and ConfigMaps are read through here too. */
  getResource(ref: ResourceRef): Awaitable<Resource | undefined>;
  listResources(query: ResourceQuery): Awaitable<Resource[]>;
  /** Throws on any status but 2xx. */
  apiCall(call: ApiCall): Awaitable<Json>;
  /** Gives any status back, and throws only where no reply came or the call is not allowed. */
  http(call: HttpCall): Awaitable<HttpReply>;
  /** The data of a GlobalContextEntry, or of one of its projections. */
  globalContext(name: string, projection?: string): Awaitable<Json>;
  /** The kind of the resources in an entry. With this, the reader of a projection need not be given the whole entry. */
  globalContextKind?: ((name: string) => Awaitable<Json | undefined>) | undefined;
  authorize(query: AccessQuery): Awaitable<AccessReply>;
  /** The IP addresses of a host name, for `is_external_url`. */
  addressesOf?: ((host: string) => Awaitable<string[]>) | undefined;
  images: ImagePorts;
  /** With this, an evaluation that takes long returns a promise even if no port did. */
  readonly scheduler?: Scheduler | undefined;
  /** This is set where only some resources are known, as with files. The source of a clone may then lie elsewhere. */
  readonly isPartial?: boolean;
}

/** The cluster has no such GlobalContextEntry. That is an error in a classic rule, and null in CEL. */
export class MissingEntryError extends EvaluationError {
  constructor(name: string) {
    super(`failed to fetch entry key=${name}`);
  }
}

/** A lookup that was never made, since the host has only files and they do not hold the answer. */
export class NotGivenError extends EvaluationError {}
