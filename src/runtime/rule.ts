// `runtime/` holds the contracts between the compilers, the engine and the hosts, and no policy language. A compiler
// gives a `Policy` of `Rule`s. The engine runs each rule with a `Scope`, through which it sees the request and makes
// lookups, and gets an `Outcome` back. A host learns all that it needs of a policy from the fields in this file.
import type { AdmissionRequest, Operation } from '../kube/admission.ts';
import type { GroupVersionKind, Resource } from '../kube/resource.ts';
import type { LabelSelector } from '../kube/selector.ts';
import type { Document } from '../policy/document.ts';
import type { Json, JsonObject, JsonPath } from '../values/json.ts';
import type { Lookups } from './lookups.ts';
import type { Outcome } from './outcome.ts';
import type { Ports } from './ports.ts';
import type { Reads } from './reads.ts';
import type { Phase, PolicyIdentity, Request } from './request.ts';
import type { ScopedClient } from './scoped-client.ts';
import type { Shape } from './shape.ts';
import type { TraceEvent } from './trace.ts';
import type { Work } from './work.ts';

/**
 * Some requests that a rule may match, for the engine's index, webhook registration and background scans. It may be
 * wider than the rule's `matches`, never narrower. Each name may hold wildcards. Classic rules name a `kind`, and CEL
 * kinds a `resource`; the other is `*`.
 */
export interface Target {
  readonly group: string;
  readonly version: string;
  readonly kind: string;
  readonly resource: string;
  /** This is empty for the resource itself. */
  readonly subresource: string;
  readonly operations: readonly Operation[];
  /** This is set where the rule names no operations, so that these are the ones that its type handles. */
  readonly impliesOperations?: boolean;
  readonly scope?: 'Cluster' | 'Namespaced';
  /** Where given, only requests in these namespaces, or for these Namespaces. */
  readonly namespaces?: readonly string[] | undefined;
}

/** What a failed rule does to an admission. */
export interface Actions {
  readonly deny: boolean;
  readonly warn: boolean;
}

/** Says that a rule which matches, and has no exception, gives `outcome` whenever its subject has `shape`. */
export interface Shortcut {
  /** Rules that give the same function here are checked in one walk, so define it once. */
  readonly subject: (scope: Scope) => Json | undefined;
  readonly shape: Shape;
  readonly outcome: Outcome;
}

/** The one shape that both languages lower to. */
export interface Rule {
  /** Reports give the rule this name. It is empty for the kinds whose results name no rule. */
  readonly name: string;
  readonly phase: Phase;
  /** Where in the policy's document it is written. */
  readonly path: JsonPath;
  /** A rule that is derived for Pod controllers has its text here, as the policy's status shows it. */
  readonly autogen?: JsonObject;
  readonly targets: readonly Target[];
  /** What a background controller is to do for it. A broken rule has none. */
  readonly work?: Work | undefined;
  /** If this is set on a mutate rule, the scan reports the stored resources that lack its mutation. */
  readonly scansStored?: boolean;
  /** What its match block and its body may read. The exceptions that name it state their own reads. */
  readonly reads: Reads;
  /** Why it does not compile. Such a rule is an error for whatever it matches, and causes no work. */
  readonly broken?: string;
  /** Whether the rule is about this request. A rule that is not gives no result. If this throws, the result is an error. */
  matches(scope: Scope): boolean;
  /**
   * Whether a request that it matches is worth a pending record. The rule itself does not run at admission. `error` is
   * for a condition that fails on the request, which no retry could mend.
   */
  isTrigger?(scope: Scope): boolean | 'error';
  /** Whether `matches` holds for every request that `targets` cover. */
  readonly matchesItsTargets?: boolean;
  /** Runs after `matches`. An outcome from it is the rule's result, and comes before any exception. */
  precheck?(scope: Scope): Outcome | undefined;
  /** `scope.exceptions` holds the partial exceptions that matched. If it returns nothing, there is no result. */
  run(scope: Scope): Outcome | readonly Outcome[] | undefined;
  /** Lets the engine pass a validate rule without running it. Whoever replaces `run` must drop this. */
  readonly shortcut?: (() => Shortcut | undefined) | undefined;
  actions(scope: Scope): Actions;
  /** Whether it may pin an image of this request to a digest, so that an answer waits for it even under Audit. */
  pins?(scope: Scope): boolean;
  /** Whether it judges resources, and in some namespace admits those that fail. */
  readonly audits?: boolean | undefined;
  /** Whether a failure on UPDATE is a skip when the old object failed too. */
  readonly allowExistingViolations?: boolean;
  /** Whether the rule matches exceptions itself. `scope.exceptions` then holds all that name it. */
  readonly appliesExceptions?: boolean;
  /** The engine adds these to the properties of each of the rule's results. */
  properties?(scope: Scope): Readonly<Record<string, string>>;
}

/** What a policy asks of the webhook that serves it. */
export interface WebhookNeeds {
  readonly timeoutSeconds?: number | undefined;
  readonly matchConditions?: readonly { name: string; expression: string }[] | undefined;
  readonly namespaceSelector?: LabelSelector | undefined;
  readonly objectSelector?: LabelSelector | undefined;
  readonly matchPolicy?: 'Exact' | undefined;
}

export interface Policy extends PolicyIdentity {
  readonly document: Document;
  /** A native policy was compiled with these bindings. */
  readonly bindings?: readonly Document[];
  readonly language: 'classic' | 'cel' | 'native';
  /** This is undefined for a policy about Kubernetes resources. */
  readonly payloadMode?: 'JSON' | 'HTTP' | 'Envoy' | undefined;
  readonly admission: boolean;
  readonly background: boolean;
  readonly failurePolicy: 'Fail' | 'Ignore';
  /** With `applyRules: One`, a phase stops at the first rule that passes or fails. */
  readonly stopAtFirst?: boolean;
  /** With `reinvocationPolicy: IfNeeded`, the policy mutates once more if a later policy changed the resource. */
  readonly reinvoke?: boolean;
  /** Whether a passing rule warns too, as a mutation that announces itself does. */
  readonly warnsOnPass?: boolean;
  /** Whether it may add annotations to the API server's audit log. */
  readonly annotatesAudit?: boolean;
  /** Whether its mutate rules leave the writes of the server's background controllers alone. */
  readonly skipsBackgroundWrites?: boolean;
  /**
   * This is set where it asks to be enforced by a generated native policy: by Kyverno's `switch`, or by our
   * `annotation`.
   */
  readonly asksForNative?: 'switch' | 'annotation' | undefined;
  /** Gives Kyverno's warnings about outdated forms, which are shown when the policy is applied. */
  deprecations?(): string[];
  readonly webhook: WebhookNeeds;
  readonly rules: readonly Rule[];
}

/** A PolicyException of either API group. */
export interface Exception {
  readonly document: Document;
  /** The key is `namespace/name`. */
  readonly key: string;
  /** Whether it exempts only some controls, images or values. Such an exception is the rule's to apply. */
  readonly partial: boolean;
  /** A partial exception is limited to these controls, images or values, which reports show. */
  readonly exempts: readonly string[];
  readonly reads: Reads;
  /** When it stops counting, in milliseconds since the epoch, whether or not anything deletes it. */
  readonly expiresAt?: number | undefined;
  /** The names of the policies that `names` may accept, without their kinds and namespaces. */
  readonly policyNames: readonly string[];
  /** Where given, it matches only requests in these namespaces, which may hold wildcards. */
  readonly namespaces?: readonly string[] | undefined;
  /** Whether `namespaces` holds only for a request whose object is in a namespace. On others it may be an error. */
  readonly needsObject?: boolean;
  /** Whether it names the rule. `PolicySet.exceptionsOf` finds those that do without asking each. */
  names(policy: Policy, rule: Rule): boolean;
  /** If this throws, the rule is an error. */
  matches(scope: Scope): boolean;
  /** If it would match but for one of its `validations`, the failure of that one. */
  unmetControl?(scope: Scope): Outcome | undefined;
  /** The result of a rule that these exceptions, of which this is the first, exempt whole. */
  outcome(matched: readonly Exception[]): Outcome;
}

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
  /** These serve the lookups that `client` does not offer. Whoever uses these must confine a namespaced policy. */
  readonly ports: Ports;
  readonly lookups: Lookups;
  /** Whether a mutate rule may have written Secret data into the object. `disclosure.ts` goes by it. */
  readonly holdsSecretData: boolean;
  /** The partial exceptions that matched. */
  readonly exceptions: readonly Exception[];
  /** There is a trace only in a set that was compiled with tracing. */
  readonly trace: TraceEvent[] | undefined;
  /** The payload of the request, as earlier mutations left it. */
  readonly payload: Json | undefined;
  /** A rule may keep something here from `precheck` to `run`. The engine clears it before each rule. */
  memo: unknown;
  /** Gives the same time throughout a request. */
  now(): number;
  /** Gives the same sequence when a suspended policy runs again. */
  random(): number;
  /** Gives no addresses where the host resolves no names. */
  addressesOf(host: string): readonly string[];
  /** Computes something once for this state of the object. `compute` is the key, so define it once. */
  shared<T>(compute: (scope: Scope) => T): T;
}
