// A path such as `/mutate/fail` does not say which policies it is for. When a policy changes its failure policy or
// gains conditions, a replica and an API server learn of it at different times, and would disagree on where it runs.
// So for a while after such a move, the leader writes the policy's new place into the paths:
//
//   /mutate/fail/moved/ignore.UID      this configuration has the policy UID on the Ignore webhook
//
// A path with such a mark is obeyed, whichever version of the policy a replica has. A path without one comes from a
// configuration older than the move, so the policy stays at its old place until the new one is known to be registered.
// Either way it runs exactly once for each request.
import { every } from '../../cluster/timing.ts';
import type { PolicySet } from '../../engine/policy-set.ts';
import type { Policy } from '../../runtime/rule.ts';
import { listChanges } from '../../values/list-changes.ts';
import { Observable } from '../framework/observable.ts';
import { hasSharedPath, slotOf, uidOf, type Slot } from './placement.ts';

const CHECK_MILLISECONDS = 500;
/** Time for every API server to see a new configuration. */
const HANDOVER_MILLISECONDS = 3000;
/** Time for every replica to learn that a move is over, or else to step out of the Service. */
const MARK_MILLISECONDS = 60_000;
/** Marks must fit in a request line. With more, the path only says that policies are moving. */
const MAX_MARKS = 200;

/** The slots that a path states, by the UID of the policy. */
export type Marks = ReadonlyMap<string, string> | 'too many';

interface Move {
  readonly policy: Policy;
  /** This is undefined where this replica started after the move began, and never saw the old version. */
  readonly from: Slot | undefined;
  registeredAt?: number;
  isOver?: boolean;
}

/** The generation of a policy that the leader last registered, if its status says. */
type RegisteredGeneration = (policy: Policy) => number | undefined;

export class Moves {
  /** Tells the leader that some marks can be dropped. */
  readonly expired = new Observable(0);
  readonly #moves = new Map<string, Move>();
  readonly #set: Observable<PolicySet>;
  readonly #registeredGeneration: RegisteredGeneration;

  constructor(set: Observable<PolicySet>, registeredGeneration: RegisteredGeneration, signal: AbortSignal) {
    this.#set = set;
    this.#registeredGeneration = registeredGeneration;
    set.onChange((current, previous) => this.#note(current, previous), signal);
    every(CHECK_MILLISECONDS, signal, () => this.#advance());
  }

  /** What the leader appends to the paths that name no policies. */
  get suffix(): string {
    if (this.#moves.size === 0) return '';
    if (this.#moves.size > MAX_MARKS) return '/moving';
    const marks = Array.from(this.#moves, ([uid, { policy }]) => `${slotOf(policy)}.${uid}`);
    return `/moved/${marks.sort().join('/')}`;
  }

  /** Whether a path for `slot`, with these marks, is the place to run the policy. */
  isAt(policy: Policy, slot: Slot, marks: Marks | undefined): boolean {
    if (!marks && this.#moves.size === 0) return slotOf(policy) === slot;
    const move = this.#moves.get(uidOf(policy));
    // Where the place is not known, to run twice is better than not to run.
    if (marks === 'too many') return slotOf(policy) === slot || (!!move && (move.from ?? slot) === slot);
    const marked = marks?.get(uidOf(policy));
    if (marked) return marked === slot;
    return move && !move.isOver ? (move.from ?? slot) === slot : slotOf(policy) === slot;
  }

  /** A new leader keeps the marks that it finds, since other replicas may still depend on them. */
  adopt(paths: readonly string[]): void {
    const all = paths.map(marksIn);
    const marked = new Set(all.flatMap((marks) => (typeof marks === 'object' ? [...marks.keys()] : [])));
    for (const policy of this.#set.value.policies) {
      const uid = uidOf(policy);
      if (marked.has(uid) && !this.#moves.has(uid)) this.#moves.set(uid, { policy, from: slotOf(policy) });
    }
  }

  #note(current: PolicySet, previous: PolicySet): void {
    const { added, removed } = listChanges(previous.policies, current.policies);
    const earlier = new Map(removed.map((policy) => [uidOf(policy), policy]));
    for (const policy of added.filter(hasSharedPath)) {
      const uid = uidOf(policy);
      const [before, move] = [earlier.get(uid), this.#moves.get(uid)];
      earlier.delete(uid);
      if (move && !move.isOver) this.#moves.set(uid, { policy, from: move.from });
      else if (before && (move || slotOf(before) !== slotOf(policy))) {
        this.#moves.set(uid, { policy, from: slotOf(before) });
      } else if (!before && this.#isRegistered(policy) === false) this.#moves.set(uid, { policy, from: undefined });
    }
    for (const uid of earlier.keys()) this.#moves.delete(uid);
  }

  #isRegistered(policy: Policy): boolean | undefined {
    const registered = this.#registeredGeneration(policy);
    return registered === undefined ? undefined : registered >= (policy.document.value.metadata?.generation ?? 0);
  }

  #advance(): void {
    const now = performance.now();
    const count = this.#moves.size;
    for (const [uid, move] of this.#moves) {
      if (move.registeredAt === undefined && this.#isRegistered(move.policy)) move.registeredAt = now;
      const age = now - (move.registeredAt ?? now);
      move.isOver = age >= HANDOVER_MILLISECONDS;
      if (age >= MARK_MILLISECONDS) this.#moves.delete(uid);
    }
    if (this.#moves.size < count) this.expired.set(now);
  }
}

export function marksIn(path: string): Marks | undefined {
  if (path.endsWith('/moving')) return 'too many';
  const listed = path.split('/moved/')[1]?.split('/');
  return listed && new Map(listed.map((mark) => mark.split('.').reverse() as [string, string]));
}
