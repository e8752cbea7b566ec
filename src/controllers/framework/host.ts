// This folder holds what all controllers share. A controller sees the server only through the `Host` in this file, and
// builds on work queues (queues.ts), passes over its rules (reconcile-rules.ts) and pending records (pending/).
// A "term" is one unbroken stretch of time for which a replica is the leader.
import type { Logger } from 'pino';
import type { Registry } from 'prom-client';
import type { Cluster } from '../../cluster/cluster.ts';
import type { NativeSources } from '../../convert/native/translate.ts';
import type { Evaluation } from '../../engine/evaluation.ts';
import type { PolicySet } from '../../engine/policy-set.ts';
import type { AdmissionRequest } from '../../kube/admission.ts';
import type { Resource } from '../../kube/resource.ts';
import type { Awaitable, Ports } from '../../runtime/ports.ts';
import type { Request } from '../../runtime/request.ts';
import type { Policy } from '../../runtime/rule.ts';
import type { JsonObject } from '../../values/json.ts';
import { parseDuration } from '../../values/time/duration.ts';
import type { PolicyEvent } from '../events/event.ts';
import type { ClusterSettings } from '../settings/settings.ts';
import type { Observable } from './observable.ts';

/** A background controller. It is listed in background.ts, which every command loads, so `start` imports the rest. */
export interface Controller {
  /** Flags of `serve`, in commander's syntax. Their values reach `host.flags` in camel case, as text or booleans. */
  readonly flags?: readonly { syntax: string; help: string; fallback?: string }[];
  /**
   * This is called on every replica once policies and settings are loaded, before it turns ready. It is never called
   * under --shadow.
   */
  start(host: Host): Awaitable<void>;
}

/** One call of a webhook. A write may cause several, each with a share of the policies. */
export interface Admitted {
  readonly stage: 'mutate' | 'validate';
  /** Where `whole` is set, its objects hold only their names, UIDs and versions. */
  readonly admission: AdmissionRequest;
  /** This is set for a large review. It parses all of it. */
  readonly whole?: (() => Awaitable<AdmissionRequest>) | undefined;
  /** This covers the phases mutate and verifyImages, or else the phase validate. */
  readonly evaluation: Evaluation;
  readonly allowed: boolean;
  /** The rules that this call is for; undefined is all. Use it as `only` to run the later phases once a write. */
  readonly only: Request['only'];
}

/** A policy that is being applied and has compiled. */
export interface AppliedPolicy {
  readonly policy: Policy;
  /** The stored policy, on an update. */
  readonly previous: Resource | undefined;
  readonly admission: AdmissionRequest;
}

export interface Objections {
  /** Any of these refuses the policy. */
  readonly errors?: readonly string[];
  readonly warnings?: readonly string[];
}

/** The in-cluster server, as a controller sees it. */
export interface Host {
  /** The prefix of the objects that the server owns, and their namespace. */
  readonly name: string;
  readonly namespace: string;
  /** Unique to this process. */
  readonly identity: string;
  readonly leaseSeconds: number;
  readonly flags: Readonly<Record<string, unknown>>;
  readonly cluster: Cluster;
  readonly ports: Ports;
  /** The same ports for a hook that a review waits for. A lookup fails in time for the review to be answered. */
  portsForReview(): Ports;
  readonly log: Logger;
  readonly registry: Registry;
  /** Aborts at shutdown, after the last review. */
  readonly signal: AbortSignal;
  /** Shutdown waits a few seconds for these, after `signal` has aborted. */
  onStop(finish: () => Promise<void>): void;

  /**
   * Cluster-wide policies come first, then each namespace's, sorted by name. A Policy stays the same object until its
   * generation, labels or annotations change.
   */
  policies(): PolicySet;
  onPolicies(listener: (set: PolicySet, previous: PolicySet) => void): void;
  settings(): ClusterSettings;
  onSettings(listener: () => void): void;

  /** False during a hand-over, while Kyverno does the background work. A controller must then write nothing. */
  readonly inCharge: Observable<boolean>;
  /** Calls `lead` each time that this replica becomes the leader and is in charge. The signal aborts when that ends. */
  whileLeader(lead: (signal: AbortSignal) => void): void;

  /** Queues an Event, unless settings omit it or the queue is full. */
  emit(event: PolicyEvent): void;
  /** Counts a background scan's results in the metrics, and emits Events for its violations if they are news. */
  recordScan(admission: AdmissionRequest, evaluation: Evaluation, isNews: boolean): void;

  /** Runs before an allowing response of the validate stage, which waits if it gives a promise. On the hot path. */
  beforeAdmitting(hook: (admitted: Admitted) => Promise<void> | undefined): void;
  /** Runs after each response, dry runs and denials too, but not for requests that settings filter. On the hot path. */
  afterAdmission(hook: (admitted: Admitted) => void): void;
  /** Runs when a policy is applied. */
  checkPolicies(check: (candidate: AppliedPolicy) => Awaitable<Objections>): void;

  /**
   * Merges fields into a policy's status. The leader writes it. `conditions` are merged by their type, and a later
   * call replaces the fields that it names. They are forgotten when the policy is deleted.
   */
  addStatus(policy: Policy, fields: JsonObject): void;
  /**
   * Runs before each write of a policy's status. Any sentence that it gives keeps the policy from being Ready, and it
   * is asked again every few seconds until it gives none. The policy stays in the webhooks.
   */
  checkReadiness(check: (policy: Policy) => Promise<readonly string[]>): void;
  /** As the function of that name, but on another thread, since it can take seconds. */
  translateToNative(sources: NativeSources): Promise<readonly Resource[]>;
  /** Takes a policy out of the webhooks, or puts it back, while the API server enforces it. For the leader. */
  delegate(policy: Policy, delegated: boolean): void;
  /** Whether the webhook configurations, as last written, send this policy's requests. For the leader. */
  isInWebhooks(policy: Policy): boolean;
}

/** Makes something once for a server, however many controllers ask for it. */
export function oncePerServer<T>(make: (host: Host) => T): (host: Host) => T {
  const made = new WeakMap<Host, T>();
  return (host) => {
    if (!made.has(host)) made.set(host, make(host));
    return made.get(host) as T;
  };
}

const MIN_INTERVAL_MS = 1000;
const MAX_INTERVAL_MS = 7 * 24 * 3_600_000;

export function backgroundIntervalMs({ flags }: Host): number {
  const text = String(flags.backgroundInterval);
  const milliseconds = Number(parseDuration(text) ?? 0) / 1e6;
  if (milliseconds < MIN_INTERVAL_MS || milliseconds > MAX_INTERVAL_MS) {
    throw new Error(`--background-interval must be a duration from 1s to 168h, and "${text}" is not`);
  }
  return milliseconds;
}
