import { typeKey } from '../../cluster/scan-types.ts';
import type { Metadata } from '../../kube/resource.ts';
import { jobKeyOf, type Origin, type TargetAddress, targetKey } from './origin.ts';

/** A synchronized resource whose origin has verified. "Downstream" is Kyverno's word for a generated resource. */
export interface Downstream {
  readonly target: TargetAddress;
  readonly origin: Origin;
  readonly version: bigint;
  /** This is the resource's fingerprint as this leader last left it. */
  readonly settled?: string | undefined;
  /** Whether it has been deleted, or lost its origin, and waits to be put back. */
  readonly isLost?: boolean;
}

/** The synchronized resources in the cluster, by target, by job and by source. It holds no bodies. */
export class DownstreamIndex {
  readonly #byTarget = new Map<string, Downstream>();
  readonly #byJob = new Map<string, Set<string>>();
  /** From a type and namespace to the resources that are cloned from there. */
  readonly #bySource = new Map<string, Set<string>>();

  get(key: string): Downstream | undefined {
    return this.#byTarget.get(key);
  }

  ofJob(job: string): Downstream[] {
    return this.#resolve(this.#byJob.get(job));
  }

  ofRule(rule: string): Downstream[] {
    return [...this.#byTarget.values()].filter(({ origin }) => origin.rule === rule);
  }

  ofType(type: string): Downstream[] {
    return [...this.#byTarget.values()].filter(({ target }) => typeKey(target) === type);
  }

  clonedFrom(type: string, namespace: string): Downstream[] {
    return this.#resolve(this.#bySource.get(`${type} ${namespace}`));
  }

  put(target: TargetAddress, origin: Origin, { resourceVersion = '0' }: Metadata, settled: string | undefined): void {
    const key = targetKey(target);
    const downstream = { target, origin, version: BigInt(resourceVersion), settled };
    this.remove(key);
    this.#byTarget.set(key, downstream);
    for (const [index, name] of this.#placesOf(downstream))
      index.set(name, (index.get(name) ?? new Set<string>()).add(key));
  }

  markLost(key: string): Downstream | undefined {
    const known = this.#byTarget.get(key);
    if (known) this.#byTarget.set(key, { ...known, isLost: true });
    return known;
  }

  remove(key: string): void {
    const known = this.#byTarget.get(key);
    this.#byTarget.delete(key);
    for (const [index, name] of known ? this.#placesOf(known) : []) {
      if (index.get(name)?.delete(key) && index.get(name)?.size === 0) index.delete(name);
    }
  }

  #resolve(keys: Iterable<string> = []): Downstream[] {
    return Array.from(keys, (key) => this.#byTarget.get(key)!);
  }

  #placesOf({ target, origin }: Downstream): [Map<string, Set<string>>, string][] {
    const ofJob: [Map<string, Set<string>>, string] = [this.#byJob, jobKeyOf(origin)];
    if (origin.source === undefined) return [ofJob];
    return [ofJob, [this.#bySource, `${typeKey(target)} ${origin.source.split('/')[0]}`]];
  }
}
