// Each query has a limit of its own, but a rule holds the results of many at once, in its context entries and in the
// values that it fills in. This bounds their sum, so that a rule cannot exhaust the heap.
import type { Rule, Scope } from '../../../runtime/rule.ts';
import { measure } from '../../../values/json/size.ts';
import type { Json } from '../../../values/json.ts';
import { LimitError } from '../../../values/limit-error.ts';
import { unitsSpent } from '../../../values/meter.ts';

const MAX_HELD_ITEMS = 40_000_000;
/** A query builds no more items than it takes steps, so a quicker one is not worth counting. */
const MIN_COUNTED_STEPS = 5000;

const holdings = new WeakMap<Scope, { rule: Rule; byPlace: Map<object, number>; total: number }>();

/** `started` is `unitsSpent()` from before the query. In a loop, a result replaces the last one from the same place. */
export function noteHeld<T extends Json>(value: T, started: number, place: object, scope: Scope): T {
  const steps = unitsSpent() - started;
  if (steps < MIN_COUNTED_STEPS) return value;
  let held = holdings.get(scope);
  if (held?.rule !== scope.rule) holdings.set(scope, (held = { rule: scope.rule, byPlace: new Map(), total: 0 }));
  const items = Math.min(steps, measure(value).size);
  held.total += items - (held.byPlace.get(place) ?? 0);
  held.byPlace.set(place, items);
  if (held.total <= MAX_HELD_ITEMS) return value;
  throw new LimitError(`the variables of the rule are together larger than the limit of ${MAX_HELD_ITEMS} items`);
}
