import type { AdmissionRequest } from '../kube/admission.ts';
import type { Resource } from '../kube/resource.ts';
import type { Scope } from '../runtime/rule.ts';

/** Shows a rule another object in place of the request's own. Everything else comes from the outer scope. */
export class ScopeView implements Scope {
  readonly admission: AdmissionRequest;
  readonly resource: Resource;
  readonly #outer: Scope;
  #shared: Map<unknown, unknown> | undefined;

  constructor(outer: Scope, admission: AdmissionRequest) {
    this.#outer = outer;
    this.admission = admission;
    this.resource = (outer.resource === outer.admission.object ? admission.object : admission.oldObject) ?? {};
  }

  get request(): Scope['request'] {
    return this.#outer.request;
  }

  get kind(): Scope['kind'] {
    return this.#outer.kind;
  }

  get policy(): Scope['policy'] {
    return this.#outer.policy;
  }

  get rule(): Scope['rule'] {
    return this.#outer.rule;
  }

  get client(): Scope['client'] {
    return this.#outer.client;
  }

  get ports(): Scope['ports'] {
    return this.#outer.ports;
  }

  get lookups(): Scope['lookups'] {
    return this.#outer.lookups;
  }

  get holdsSecretData(): boolean {
    return this.#outer.holdsSecretData;
  }

  get exceptions(): Scope['exceptions'] {
    return this.#outer.exceptions;
  }

  get trace(): Scope['trace'] {
    return this.#outer.trace;
  }

  get payload(): Scope['payload'] {
    return this.#outer.payload;
  }

  get memo(): Scope['memo'] {
    return this.#outer.memo;
  }

  set memo(value: unknown) {
    this.#outer.memo = value;
  }

  now(): number {
    return this.#outer.now();
  }

  random(): number {
    return this.#outer.random();
  }

  addressesOf(host: string): readonly string[] {
    return this.#outer.addressesOf(host);
  }

  shared<T>(compute: (scope: Scope) => T): T {
    const known = (this.#shared ??= new Map());
    if (!known.has(compute)) known.set(compute, compute(this));
    return known.get(compute) as T;
  }
}
