import type { PolicySet } from '../../engine/policy-set.ts';
import type { PolicyIdentity, Request } from '../../runtime/request.ts';
import type { Policy } from '../../runtime/rule.ts';
import type { Observable } from '../framework/observable.ts';
import { belongsTo, classicSuffix, FAMILIES, type Family, type Stage } from './placement.ts';

/** Time for every API server to see a new configuration. */
const MIN_HANDOVER_MILLISECONDS = 3000;

/** The webhooks that a classic policy has left. It still validates there until its new one is registered. */
interface Departure {
  readonly suffixes: ReadonlySet<string>;
  readonly at: number;
}

export interface Route {
  readonly stage: Stage;
  readonly only: Request['only'];
}

/**
 * Says which policies a webhook's path is for. It reads the path and not the plan, so that a replica answers rightly
 * for a configuration that is a little older or newer than its own policies.
 */
export class Routes {
  readonly #departures = new WeakMap<PolicyIdentity, Departure>();
  readonly #isRegistered: (policy: Policy) => boolean;

  constructor(set: Observable<PolicySet>, isRegistered: (policy: Policy) => boolean = () => true) {
    this.#isRegistered = isRegistered;
    set.onChange((current, previous) => this.#noteMoves(current, previous));
  }

  find(path: string): Route | undefined {
    const family = FAMILIES.find((candidate) => path === candidate.path || path.startsWith(`${candidate.path}/`));
    if (!family) return undefined;
    const { stage } = family;
    const suffix = path.slice(family.path.length);
    if (!family.kind && !/^(?:$|\/(?:fail|ignore)(?:$|\/finegrained\/))/.test(suffix)) return undefined;
    if (!family.kind && !suffix) return { stage, only: undefined };
    // Asked of the policy itself, since a review that waits for a lookup keeps its set while newer ones are loaded.
    const isServed = isServedAt(family, suffix);
    const members = new WeakMap<PolicyIdentity, boolean>();
    const only = (policy: PolicyIdentity): boolean => {
      let isMember = members.get(policy);
      if (isMember === undefined) members.set(policy, (isMember = isServed(policy as Policy)));
      return isMember || (stage === 'validate' && this.#leaving(policy as Policy)?.has(suffix) === true);
    };
    return { stage, only };
  }

  #leaving(policy: Policy): Departure['suffixes'] | undefined {
    const departure = this.#departures.get(policy);
    if (!departure) return undefined;
    if (performance.now() < departure.at + MIN_HANDOVER_MILLISECONDS || !this.#isRegistered(policy)) {
      return departure.suffixes;
    }
    this.#departures.delete(policy);
    return undefined;
  }

  #noteMoves(current: PolicySet, previous: PolicySet): void {
    const uidOf = ({ document }: Policy): unknown => document.value.metadata?.uid;
    const earlier = new Map(previous.policies.map((policy) => [uidOf(policy), policy]));
    for (const policy of current.policies) {
      const before = earlier.get(uidOf(policy));
      if (!before || before === policy || policy.language !== 'classic') continue;
      const suffixes = new Set([...(this.#leaving(before) ?? []), classicSuffix(before)]);
      suffixes.delete(classicSuffix(policy));
      if (suffixes.size > 0) this.#departures.set(policy, { suffixes, at: performance.now() });
    }
  }
}

function isServedAt(family: Family, suffix: string): (policy: Policy) => boolean {
  const names = new Set(suffix.split('/'));
  return (policy) =>
    belongsTo(family, policy) && (family.kind ? names.has(policy.name) : classicSuffix(policy) === suffix);
}
