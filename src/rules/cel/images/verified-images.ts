import { Suspension } from '../../../runtime/lookups.ts';
import type { Scope } from '../../../runtime/rule.ts';

/** Records which images the ImageValidatingPolicies of one request have checked. `required` lets any of them do it. */
export class VerifiedImages {
  /** The key is the namespace of the policy, which is empty for a cluster-wide one, and the image. */
  readonly #checks = new Map<string, boolean>();
  readonly #waits = new Set<Promise<unknown>>();

  static of(scope: Scope): VerifiedImages {
    return scope.lookups.get('verified images', () => new VerifiedImages());
  }

  record({ policy }: Scope, image: string, verified: boolean): void {
    const key = `${policy.namespace ?? ''} ${image}`;
    this.#checks.set(key, verified || (this.#checks.get(key) ?? false));
  }

  /** Gives undefined if no policy has checked. What a tenant's policy accepts counts for no cluster-wide one. */
  isVerified({ policy }: Scope, image: string): boolean | undefined {
    return (
      this.#checks.get(` ${image}`) ||
      (this.#checks.get(`${policy.namespace ?? ''} ${image}`) ?? this.#checks.get(` ${image}`))
    );
  }

  /** Runs a policy's checks, and notes while they are waiting for a lookup. */
  track<T>(check: () => T): T {
    try {
      return check();
    } catch (error) {
      if (error instanceof Suspension) {
        this.#waits.add(error.settled);
        void error.settled.then(() => this.#waits.delete(error.settled));
      }
      throw error;
    }
  }

  /** Suspends until every other policy has started and none is waiting. */
  awaitOthers(scope: Scope): void {
    scope.lookups.get('verified images turn', () => Promise.resolve());
    if (this.#waits.size > 0) throw new Suspension(Promise.all(this.#waits));
  }
}
