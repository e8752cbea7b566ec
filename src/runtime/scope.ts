import type { AdmissionRequest } from '../kube/admission.ts';
import type { GroupVersionKind, Resource } from '../kube/resource.ts';
import type { Json } from '../values/json.ts';
import type { Lookups } from './lookups.ts';
import type { Ports } from './ports.ts';
import type { Request } from './request.ts';
import type { Exception, Policy, Rule } from './rule.ts';
import type { TraceEvent } from './trace.ts';
import type { ScopedClient } from './scoped-client.ts';

/** What a running rule sees. The engine reuses it from rule to rule, so a rule must not keep it. */
export interface Scope {
  readonly request: Request;
  /** The request, with the object as earlier mutations left it. */
  readonly admission: AdmissionRequest;
  /** What is judged: the object, or on DELETE the old object. */
  readonly resource: Resource;
  /** The kind of the resource, or for a subresource that of its parent. */
  readonly kind: GroupVersionKind;
  readonly policy: Policy;
  readonly rule: Rule;
  /** Lookups, confined to the policy's namespace if it has one. */
  readonly client: ScopedClient;
  /** For lookups that `client` does not offer. Whoever uses these must confine a namespaced policy. */
  readonly ports: Ports;
  readonly lookups: Lookups;
  /** The partial exceptions that matched. */
  readonly exceptions: readonly Exception[];
  /** Present only in a set that was compiled with tracing. */
  readonly trace: TraceEvent[] | undefined;
  /** The payload of the request, as earlier mutations left it. */
  readonly payload: Json | undefined;
  /** The running rule's own, to carry something from `precheck` to `run`. Cleared before each rule. */
  memo: unknown;
  /** The same throughout a request. */
  now(): number;
  /** Gives the same sequence when a suspended policy runs again. */
  random(): number;
  /** Empty where the host resolves no names. */
  addressesOf(host: string): readonly string[];
  /** Computes something once for this state of the object. `compute` is the key, so define it once. */
  shared<T>(compute: (scope: Scope) => T): T;
}
