// The logic does not model the order of a list. Where a loop stops at the first of two events, and both occur, which
// comes first is left open. Two loops that are the same still get the same answer.
import { describe } from './calls.ts';
import { and, any, choice, FALSE, or } from './formula.ts';
import { listOf, some } from './lists.ts';
import { naming } from './place.ts';
import type { Cases, Cause, Formula, Place, Segment } from './types.ts';
import { choose, failure, isError } from './value.ts';

type Event = (item: Cases) => Formula;

/** Whether the loop meets the first event before it meets the second. */
export function comesFirst(items: readonly Segment[], first: Event, second: Event, place: Place): Formula {
  const [one, other] = [some(items, first), some(items, second)];
  if (one === FALSE || other === FALSE) return one;
  const key = `${items.map((segment) => [some([segment], first), some([segment], second)]).join(';')} ${describe(listOf(items))}`;
  return and(one, or(-other, choice(`order ${key}`, naming(place, 'the order of a list'))));
}

const CAUSES: readonly Cause[] = ['probe', 'missing', 'argument', 'other'];

/** Gives the error of the first item that has one, or else `otherwise`. */
export function unlessAnyFails(
  items: readonly Segment[],
  result: (item: Cases) => Cases,
  place: Place,
  otherwise: () => Cases,
): Cases {
  const has =
    (causes: readonly Cause[]): Event =>
    (item) =>
      any(causes.map((cause) => isError(result(item), cause)));
  const from = ([cause, ...later]: readonly Cause[]): Cases =>
    cause
      ? choose(
          comesFirst(items, has([cause]), has(later), place),
          () => failure(cause),
          () => from(later),
        )
      : otherwise();
  return from(CAUSES.filter((cause) => some(items, has([cause])) !== FALSE));
}
