// Most rules pass on most requests, and many of them walk the same containers. A screen checks the shortcuts of a plan's
// rules in one walk. It only ever says that a rule passes. Any other rule runs as usual, and that gives its message.
import { isSecret } from '../runtime/disclosure.ts';
import { Suspension } from '../runtime/lookups.ts';
import type { Policy, Rule, Scope, Shortcut } from '../runtime/rule.ts';
import { metered } from '../values/meter.ts';
import { once } from '../values/once.ts';
import type { PolicyRule, Result } from './evaluation.ts';
import type { PlanStep } from './policy-set.ts';
import { MAX_SHAPES, ShapeTree } from './shape-tree.ts';

/** To build a screen takes as long as several requests do, which a short run of the command line would not win back. */
export const REQUESTS_BEFORE_SCREENING = 8;

type RuleScope = Scope & { enter(policy: Policy, rule: Rule): void };

/** The shapes of the rules that have one subject. Each rule has a bit, and `first` lends the subject its scope. */
interface Walk {
  readonly first: PolicyRule;
  readonly tree: ShapeTree;
  bits: number;
}

/** Holds as many rules as one integer has bits. Its trees are built when a request first needs them. */
class Batch {
  /** Every request that passes a rule shares its result, which is too quick to time. */
  readonly results: (Result | undefined)[] = [];
  readonly #walks: () => Map<Shortcut['subject'], Walk>;

  constructor(candidates: readonly PolicyRule[]) {
    this.#walks = once(() => metered(undefined, () => this.#build(candidates)));
  }

  /** Gives a bit for each rule whose subject has its shape. */
  fits(scope: RuleScope): number {
    let fitting = 0;
    for (const [subject, { first, tree, bits }] of this.#walks()) {
      scope.enter(first.policy, first.rule);
      const value = subject(scope);
      if (value) fitting |= bits & ~tree.misfits(value);
    }
    return fitting;
  }

  #build(candidates: readonly PolicyRule[]): Map<Shortcut['subject'], Walk> {
    const walks = new Map<Shortcut['subject'], Walk>();
    for (const [place, candidate] of candidates.entries()) {
      const { policy, rule } = candidate;
      const shortcut = rule.shortcut?.();
      if (!shortcut) continue;
      const { subject, shape, outcome } = shortcut;
      const walk = walks.get(subject) ?? { first: candidate, tree: new ShapeTree(), bits: 0 };
      walks.set(subject, walk);
      walk.tree.add(shape, 1 << place);
      walk.bits |= 1 << place;
      this.results[place] = { policy, rule, outcome, actions: { deny: false, warn: false }, milliseconds: 0 };
    }
    return walks;
  }
}

/** Says in which batch, and at which place in it, each rule of a plan is checked. */
class Layout {
  readonly candidates: readonly PolicyRule[];
  readonly places = new Map<Rule, number>();
  readonly batches: Batch[] = [];
  requests = 0;

  constructor(candidates: readonly PolicyRule[]) {
    this.candidates = candidates;
    for (const [at, { rule }] of candidates.entries()) {
      if (at % MAX_SHAPES === 0) this.batches.push(new Batch(candidates.slice(at, at + MAX_SHAPES)));
      this.places.set(rule, at);
    }
  }
}

/** The screen of one request, whose object no longer changes. */
export class Screen {
  readonly #layout: Layout;
  /** Holds the answer of each batch that has been checked. */
  readonly #fitting: number[] = [];

  static of(steps: readonly PlanStep[], scope: Scope): Screen | undefined {
    let layout = layoutsByPlan.get(steps);
    if (layout === undefined) layoutsByPlan.set(steps, (layout = sharedLayout(candidatesIn(steps))));
    if (!layout || isSecret(scope) || layout.requests++ < REQUESTS_BEFORE_SCREENING) return undefined;
    return new Screen(layout);
  }

  private constructor(layout: Layout) {
    this.#layout = layout;
  }

  /** Gives the rule's result if it is sure to match and to pass. */
  pass(rule: Rule, scope: RuleScope): Result | undefined {
    const at = this.#layout.places.get(rule);
    if (at === undefined) return undefined;
    const index = Math.floor(at / MAX_SHAPES);
    const place = at % MAX_SHAPES;
    const batch = this.#layout.batches[index] as Batch;
    try {
      if (this.#fitting[index] === undefined) {
        // A walk that throws is not tried again.
        this.#fitting[index] = 0;
        this.#fitting[index] = batch.fits(scope);
      }
      const result = this.#fitting[index] & (1 << place) ? batch.results[place] : undefined;
      if (!result || rule.matchesItsTargets) return result;
      scope.enter(result.policy, rule);
      return rule.matches(scope) ? result : undefined;
    } catch (error) {
      // The rule that is at fault meets the same error when it runs.
      if (error instanceof Suspension) throw error;
      return undefined;
    }
  }
}

const layoutsByPlan = new WeakMap<readonly PlanStep[], Layout | null>();
const layoutsByFirstRule = new WeakMap<Rule, WeakRef<Layout>[]>();

/** The rules of particular namespaces are left out, or each namespace would need a layout of its own. */
function candidatesIn(steps: readonly PlanStep[]): PolicyRule[] {
  return steps
    .filter(({ policy }) => !policy.namespace && !policy.warnsOnPass)
    .flatMap(({ policy, rules }) => rules.map(({ rule }) => ({ policy, rule })))
    .filter(({ rule }) => rule.shortcut && rule.targets.some(({ namespaces }) => !namespaces));
}

/** Plans with the same candidates share a layout, as those of thousands of namespaces do. It goes with its last plan. */
function sharedLayout(candidates: readonly PolicyRule[]): Layout | null {
  const first = candidates[0]?.rule;
  if (!first) return null;
  const known = layoutsByFirstRule.get(first)?.flatMap((reference) => reference.deref() ?? []) ?? [];
  const isSame = ({ policy, rule }: PolicyRule, at: number): boolean =>
    policy === candidates[at]?.policy && rule === candidates[at].rule;
  const same = known.find((each) => each.candidates.length === candidates.length && each.candidates.every(isSame));
  if (same) return same;
  const layout = new Layout(candidates);
  layoutsByFirstRule.set(
    first,
    [...known, layout].map((each) => new WeakRef(each)),
  );
  return layout;
}
