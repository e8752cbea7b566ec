import { typeKey } from '../../cluster/scan-types.ts';
import type { Metadata } from '../../kube/resource.ts';
import { familyOf, type Origin, type Target, targetKey } from './origin.ts';

/** A synchronized resource whose origin has verified. */
export interface Downstream {
  readonly target: Target;
  readonly origin: Origin;
  readonly uid: string;
  readonly version: bigint;
  /** A digest of it as this term last left it. */
  readonly settled?: string | undefined;
}

export interface Family {
  /** That of the member that was seen last. It is kept when they have all gone, to bring them back. */
  origin: Origin;
  readonly members: Map<string, Downstream>;
}

/** The synchronized resources in the cluster, by rule and trigger, and by source. It holds no bodies. */
export class Families {
  readonly #families = new Map<string, Family>();
  readonly #members = new Map<string, Downstream>();
  /** From a type and namespace to the members that are cloned from there. */
  readonly #clones = new Map<string, Set<string>>();

  family(key: string): Family | undefined {
    return this.#families.get(key);
  }

  member(key: string): Downstream | undefined {
    return this.#members.get(key);
  }

  membersOf(family: string): Downstream[] {
    return [...(this.#families.get(family)?.members.values() ?? [])];
  }

  ofRule(rule: string): string[] {
    return [...this.#families].filter(([, { origin }]) => origin.rule === rule).map(([key]) => key);
  }

  ofType(type: string): Downstream[] {
    return [...this.#members.values()].filter(({ target }) => typeKey(target) === type);
  }

  clonedFrom(type: string, namespace: string): Downstream[] {
    return [...(this.#clones.get(`${type} ${namespace}`) ?? [])].map((key) => this.#members.get(key)!);
  }

  put(
    target: Target,
    origin: Origin,
    { uid = '', resourceVersion = '0' }: Metadata,
    settled: string | undefined,
  ): void {
    const key = targetKey(target);
    const previous = this.remove(key);
    if (previous) this.forgetIfEmpty(familyOf(previous.origin));
    const member = { target, origin, uid, version: BigInt(resourceVersion), settled };
    const family = this.#families.get(familyOf(origin)) ?? { origin, members: new Map() };
    family.origin = origin;
    family.members.set(key, member);
    this.#families.set(familyOf(origin), family);
    this.#members.set(key, member);
    const place = sourcePlace(member);
    if (place) this.#clones.set(place, (this.#clones.get(place) ?? new Set<string>()).add(key));
  }

  remove(key: string): Downstream | undefined {
    const member = this.#members.get(key);
    if (!member) return undefined;
    this.#members.delete(key);
    this.#families.get(familyOf(member.origin))?.members.delete(key);
    const place = sourcePlace(member) ?? '';
    if (this.#clones.get(place)?.delete(key) && this.#clones.get(place)?.size === 0) this.#clones.delete(place);
    return member;
  }

  forgetIfEmpty(key: string): void {
    if (this.#families.get(key)?.members.size === 0) this.#families.delete(key);
  }
}

function sourcePlace({ target, origin }: Downstream): string | undefined {
  return origin.source === undefined ? undefined : `${typeKey(target)} ${origin.source.split('/')[0]}`;
}
