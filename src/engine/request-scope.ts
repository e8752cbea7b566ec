import type { AdmissionRequest } from '../kube/admission.ts';
import type { GroupVersionKind, Resource } from '../kube/resource.ts';
import { Lookups } from '../runtime/lookups.ts';
import type { Ports } from '../runtime/ports.ts';
import type { Request } from '../runtime/request.ts';
import type { Exception, Policy, Rule, Scope } from '../runtime/rule.ts';
import type { TraceEvent } from '../runtime/trace.ts';
import { UNKNOWN_USER, ScopedClient } from '../runtime/scoped-client.ts';
import type { Json } from '../values/json.ts';
import type { Screen } from './screen.ts';

// In Node, `performance` is a getter that costs as much as reading the clock does.
const clock = performance;
const NO_EXCEPTIONS: readonly Exception[] = [];

/** What stays the same through a request, however often a policy is run again. */
class RequestState {
  lookups: Lookups | undefined;
  now: number | undefined;
  holdsSecretData = false;
  randoms: Map<Rule, number[]> | undefined;
}

/** This is the engine's Scope. One serves all the rules of a request, and most of it is made only if asked for. */
export class RequestScope implements Scope {
  readonly request: Request;
  readonly ports: Ports;
  readonly kind: GroupVersionKind;
  admission: AdmissionRequest;
  resource: Resource;
  payload: Json | undefined;
  // `enter` sets these two before any rule runs.
  policy!: Policy;
  rule!: Rule;
  exceptions = NO_EXCEPTIONS;
  trace: TraceEvent[] | undefined;
  memo: unknown;
  /** This is set for the phase `validate`, when the object no longer changes. */
  screen: Screen | undefined;
  readonly #state: RequestState;
  #shared: Map<unknown, unknown> | undefined;
  #randomsDrawn = 0;
  #lapStarted = clock.now();

  constructor(request: Request, ports: Ports, state = new RequestState()) {
    this.request = request;
    this.ports = ports;
    this.admission = request.admission;
    this.kind = parentKind(request.admission, ports);
    this.resource = judged(request.admission);
    this.payload = request.payload?.value;
    this.#state = state;
  }

  get lookups(): Lookups {
    return (this.#state.lookups ??= new Lookups());
  }

  get holdsSecretData(): boolean {
    return this.#state.holdsSecretData || this.request.holdsSecretData === true;
  }

  set holdsSecretData(value: boolean) {
    this.#state.holdsSecretData = value;
  }

  get client(): ScopedClient {
    return new ScopedClient(this.ports, this.lookups, this.policy.namespace || undefined);
  }

  /** Mutations change this: the object, or the payload if there is one. */
  get subject(): Resource | undefined {
    return this.request.payload ? (this.payload as Resource) : (this.admission.object ?? undefined);
  }

  set subject(value: Resource | undefined) {
    if (value === this.subject) return;
    this.#shared = undefined;
    if (this.request.payload) {
      this.payload = value;
    } else {
      // A spread would make a new hidden class each time.
      this.admission = Object.assign({}, this.admission, { object: value });
      this.resource = judged(this.admission);
    }
  }

  enter(policy: Policy, rule: Rule): void {
    this.policy = policy;
    this.rule = rule;
    this.exceptions = NO_EXCEPTIONS;
    this.memo = undefined;
    this.#randomsDrawn = 0;
  }

  /** Gives the milliseconds since the last call, so that one reading of the clock ends a rule and starts the next. */
  lap(): number {
    const started = this.#lapStarted;
    this.#lapStarted = clock.now();
    return this.#lapStarted - started;
  }

  /** Makes a scope in which the same rule sees the old object, as if an unknown user had just created it. */
  forOldObject(): RequestScope {
    const admission: AdmissionRequest = {
      ...this.admission,
      operation: 'CREATE',
      userInfo: UNKNOWN_USER,
      object: this.admission.oldObject,
      oldObject: null,
    };
    const scope = new RequestScope({ ...this.request, admission }, this.ports, this.#state);
    scope.enter(this.policy, this.rule);
    scope.exceptions = this.exceptions;
    return scope;
  }

  /** A scope for rules that go on after the evaluation. It has the object as it is now, and the same lookups. */
  detached(): RequestScope {
    const request = { ...this.request, admission: this.admission, waitForAudit: undefined, mayGiveUp: false };
    return new RequestScope(request, this.ports, this.#state);
  }

  now(): number {
    return (this.#state.now ??= this.ports.now());
  }

  random(): number {
    const randoms = (this.#state.randoms ??= new Map<Rule, number[]>());
    const drawn = randoms.get(this.rule) ?? [];
    randoms.set(this.rule, drawn);
    return (drawn[this.#randomsDrawn++] ??= this.ports.random());
  }

  addressesOf(host: string): readonly string[] {
    return this.lookups.get(`addresses ${host}`, () => this.ports.addressesOf?.(host) ?? []);
  }

  shared<T>(compute: (scope: Scope) => T): T {
    const known = (this.#shared ??= new Map());
    let value = known.get(compute) as T;
    if (value === undefined) {
      value = compute(this);
      known.set(compute, value);
    }
    return value;
  }
}

function judged({ operation, object, oldObject }: AdmissionRequest): Resource {
  return (operation === 'DELETE' ? (oldObject ?? object) : object) ?? {};
}

export function parentKind({ kind, resource, subResource }: AdmissionRequest, ports: Ports): GroupVersionKind {
  return (subResource && ports.discovery().findResource(resource)) || kind;
}
