// Patterns and their anchors.
import { type Anchor, parseAnchor } from '../../rules/classic/pattern/anchor.ts';
import { holdsAnchors, orderFields } from '../../rules/classic/pattern/map.ts';
import type { Json } from '../../values/json.ts';
import { hasWildcard } from '../../values/text/wildcard.ts';
import { all, and, any, FALSE, ifElse, or, TRUE, truth } from '../logic/formula.ts';
import { every, flatMap, isEmpty, itemAt, itemsOf, single, some } from '../logic/lists.ts';
import { entriesOf, fieldOf } from '../logic/maps.ts';
import { comesFirst } from '../logic/order.ts';
import { Unsupported } from '../logic/place.ts';
import { equalTexts, matchesAnyGlob } from '../logic/text.ts';
import type { Cases, Formula, Place, Segment, Shape } from '../logic/types.ts';
import {
  ABSENT,
  choose,
  constant,
  holds,
  isConstant,
  isPresent,
  known,
  memoize,
  typeOf,
  valuesIn,
} from '../logic/value.ts';
import { satisfiesScalar } from './scalar.ts';

/** How a value misses a pattern. At most one of the three holds, and none does where the value matches. */
export interface SymbolicMiss {
  readonly fails: Formula;
  /** A condition of this very map does not hold, so the pattern does not apply to it. */
  readonly unmet: Formula;
  /** A condition further down does not hold. Another anchor of this map may still make the pattern apply. */
  readonly unmetWithin: Formula;
}

const MATCH: SymbolicMiss = { fails: FALSE, unmet: FALSE, unmetWithin: FALSE };
const failsIf = (fails: Formula): SymbolicMiss => ({ ...MATCH, fails });
const skips = ({ unmet, unmetWithin }: SymbolicMiss): Formula => or(unmet, unmetWithin);

export function misses(miss: SymbolicMiss): Formula {
  return or(miss.fails, skips(miss));
}

function combine(parts: (pick: (miss: SymbolicMiss) => Formula) => Formula): SymbolicMiss {
  return {
    fails: parts((miss) => miss.fails),
    unmet: parts((miss) => miss.unmet),
    unmetWithin: parts((miss) => miss.unmetWithin),
  };
}

function overCases(cases: Cases, match: (shape: Shape) => SymbolicMiss): SymbolicMiss {
  const missOf = memoize(match);
  return combine((pick) => holds(cases, (shape) => pick(missOf(shape))));
}

/** Both the pattern and the value may have several cases, since a pattern may hold variables. */
export function matchPattern(pattern: Cases, value: Cases, place: Place): SymbolicMiss {
  return overCases(pattern, (wanted) => overCases(value, (found) => matchShape(wanted, found, place)));
}

function matchShape(pattern: Shape, value: Shape, place: Place): SymbolicMiss {
  const type = typeOf(pattern);
  if (type === 'map' || type === 'list') {
    if (pattern.kind === 'term' || (pattern.kind === 'map' && pattern.base))
      throw new Unsupported(place, 'a pattern that is a list or a map of the request');
    if (typeOf(value) !== type) return failsIf(TRUE);
    return type === 'map' ? matchMap(pattern, value, place) : matchList(pattern, value, place);
  }
  const satisfied = (shape: Shape): Formula => satisfiesScalar(pattern, shape, place);
  return failsIf(
    -(typeOf(value) === 'list' ? every(itemsOf(value), (item) => holds(item, satisfied)) : satisfied(value)),
  );
}

function patternsIn(list: Shape, place: Place): Cases[] {
  if (list.kind !== 'constant' && !(list.kind === 'list' && list.isLiteral))
    throw new Unsupported(place, 'a pattern that is a list of the request');
  return itemsOf(list).map((_, at) => itemAt(list, at) as Cases);
}

function matchList(pattern: Shape, list: Shape, place: Place): SymbolicMiss {
  const patterns = patternsIn(pattern, place);
  if (!patterns[0]) return failsIf(TRUE);
  return overCases(patterns[0], (first) => {
    if (typeOf(first) === 'list') throw new Unsupported(place, 'a pattern for a list of lists');
    if (typeOf(first) !== 'map') return matchShape(first, list, place);
    const items = itemsOf(list);
    const missOf = memoize((item: Cases) => overCases(item, (shape) => matchShape(first, shape, place)));
    const fails = some(items, (item) => missOf(item).fails);
    const isSkipped = some(items, (item) => skips(missOf(item)));
    return {
      ...MATCH,
      fails,
      unmetWithin:
        isSkipped === FALSE
          ? FALSE
          : and(
              isSkipped,
              every(items, (item) => skips(missOf(item))),
            ),
    };
  });
}

function nestsAnchors(pattern: Cases): boolean {
  return pattern.some(({ shape }) => {
    if (shape.kind === 'constant') return holdsAnchors(shape.value as Json);
    if (shape.kind === 'list') return shape.segments.some((item) => 'value' in item && nestsAnchors(item.value));
    return shape.kind === 'map' && [...shape.fields].some(([key, field]) => parseAnchor(key) || nestsAnchors(field));
  });
}

/** The fields are tried in the engine's order, because the first miss decides between a failure and a skip. */
function matchMap(pattern: Shape, map: Shape, place: Place): SymbolicMiss {
  const keys = pattern.kind === 'map' ? [...pattern.fields.keys()] : Object.keys((pattern as { value: object }).value);
  const { guards, others } = orderFields(
    keys,
    (text) => nestsAnchors(fieldOf(pattern, text)),
    (text, key, kind) => matchField(key, kind, fieldOf(pattern, text), map, place),
  );
  const stopping = firstOf(guards.map((miss) => ({ ...miss, unmetWithin: FALSE })));
  const noneApplies = guards.length > 0 ? all(guards.map((miss) => miss.unmetWithin)) : FALSE;
  return firstOf([{ fails: stopping.fails, unmet: FALSE, unmetWithin: or(stopping.unmet, noneApplies) }, ...others]);
}

function firstOf(row: readonly SymbolicMiss[]): SymbolicMiss {
  return row.reduceRight(
    (later, miss) => ({
      fails: or(miss.fails, and(-skips(miss), later.fails)),
      unmet: or(miss.unmet, and(-miss.fails, -miss.unmetWithin, later.unmet)),
      unmetWithin: or(miss.unmetWithin, and(-miss.fails, -miss.unmet, later.unmetWithin)),
    }),
    MATCH,
  );
}

function matchField(
  key: string,
  kind: Anchor['kind'] | undefined,
  wanted: Cases,
  map: Shape,
  place: Place,
): SymbolicMiss {
  const missOf = memoize((value: Cases) =>
    overCases(value, (found) =>
      found.kind === 'absent' && kind && kind !== 'condition'
        ? MATCH
        : overCases(wanted, (leaf) => matchValue(kind, leaf, found, place)),
    ),
  );
  if (!hasWildcard(key)) return missOf(fieldOf(map, key));
  const entries = entriesOf(map, (name, value) =>
    choose(
      matchesAnyGlob(name, [key]),
      () => value,
      () => ABSENT,
    ),
  );
  const values: Segment[] = flatMap(entries, (entry) => single(valuesIn(entry), isPresent(entry)));
  const where =
    (pick: (miss: SymbolicMiss) => Formula) =>
    (value: Cases): Formula =>
      pick(missOf(value));
  const [isUnmet, isUnmetWithin] = [where((miss) => miss.unmet), where((miss) => miss.unmetWithin)];
  const fails = comesFirst(
    values,
    where((miss) => miss.fails),
    where(skips),
    place,
  );
  const unmet = and(-fails, comesFirst(values, isUnmet, isUnmetWithin, place));
  const first = { fails, unmet, unmetWithin: and(-fails, -unmet, some(values, isUnmetWithin)) };
  const counts = kind === 'condition' || kind === 'global' ? every(values, (value) => misses(missOf(value))) : TRUE;
  const whenAbsent = missOf(ABSENT);
  return combine((pick) =>
    pick(whenAbsent) === FALSE && counts === TRUE
      ? pick(first)
      : ifElse(isEmpty(values), pick(whenAbsent), and(counts, pick(first))),
  );
}

function matchValue(kind: Anchor['kind'] | undefined, wanted: Shape, value: Shape, place: Place): SymbolicMiss {
  if (kind === 'negation') return failsIf(TRUE);
  if (kind === 'existence') {
    if (typeOf(value) !== 'list' || typeOf(wanted) !== 'list') return failsIf(TRUE);
    return failsIf(
      any(
        patternsIn(wanted, place).map((pattern) =>
          every(itemsOf(value), (item) => misses(matchPattern(pattern, item, place))),
        ),
      ),
    );
  }
  const isAnyValue = !kind && typeOf(wanted) === 'string' ? equalTexts(wanted, constant('*')) : FALSE;
  const isUnset = truth(value.kind === 'absent' || isConstant(value, null));
  if (isAnyValue === TRUE) return failsIf(isUnset);
  const miss = matchShape(wanted, value, place);
  if (isAnyValue !== FALSE) return failsIf(ifElse(isAnyValue, isUnset, miss.fails));
  if (kind === 'condition' && value.kind === 'absent') return { ...MATCH, unmet: TRUE };
  return kind === 'condition' || kind === 'global' ? { ...MATCH, unmet: misses(miss) } : miss;
}

/** Gives the result of a rule whose patterns are alternatives. A single pattern is a list of one. */
export function outcomeOf(alternatives: readonly SymbolicMiss[]): Cases {
  return choose(
    all(alternatives.map(misses)),
    () =>
      choose(
        any(alternatives.map(({ fails }) => fails)),
        () => known('fail'),
        () => known('skip'),
      ),
    () => known('pass'),
  );
}
