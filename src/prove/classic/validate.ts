// The body of a validate rule: a pattern, a denial, or loops of them.
import type { ValidateForeach } from '../../policy/types.ts';
import { parseTemplate } from '../../rules/classic/variables/syntax.ts';
import type { Json } from '../../values/json.ts';
import { any } from '../logic/formula.ts';
import { gather, itemsOf, single, some } from '../logic/lists.ts';
import { comesFirst, unlessAnyFails } from '../logic/order.ts';
import { Unsupported, within } from '../logic/place.ts';
import type { Cases, Formula, Place, Shape } from '../logic/types.ts';
import {
  bind,
  branch,
  choose,
  ERROR,
  is,
  isConstant,
  isError,
  known,
  memoize,
  NULL,
  only,
  typeOf,
  valuesIn,
} from '../logic/value.ts';
import { conditionsHold } from './conditions.ts';
import { withEntries, withVariable } from './context.ts';
import { matchPattern, misses, outcomeOf } from './pattern.ts';
import { type SymbolicContext, renderValue, withQuery } from './variables.ts';

export const [PASS, FAIL, SKIP] = [known('pass'), known('fail'), known('skip')];

export interface CheckPosition {
  readonly place: Place;
  /** How many loops stand around the check. */
  readonly depth: number;
  /** Patterns apply to this in place of the resource. */
  readonly element?: Shape | undefined;
  readonly confinedTo?: string | undefined;
}

/** Gives `pass`, `fail`, `skip` or an error. */
export function check(spec: ValidateForeach, context: SymbolicContext, position: CheckPosition): Cases {
  const { place } = position;
  if (spec.deny)
    return bind(conditionsHold(spec.deny.conditions, context, within(place, 'deny', 'conditions')), (held) =>
      isConstant(held, true) ? FAIL : PASS,
    );
  if (spec.pattern !== undefined) return checkPatterns([[spec.pattern, within(place, 'pattern')]], context, position);
  if (Array.isArray(spec.anyPattern))
    return checkPatterns(
      spec.anyPattern.map((pattern, at) => [pattern, within(place, 'anyPattern', at)]),
      context,
      position,
    );
  return (spec.foreach ?? []).reduce((before, loop, at) => {
    const outcome = checkLoop(loop, context, { ...position, place: within(place, 'foreach', at) });
    return bind(before, (earlier) =>
      isConstant(earlier, 'fail') ? FAIL : bind(outcome, (now) => only(isConstant(now, 'skip') ? earlier : now)),
    );
  }, SKIP);
}

function checkPatterns(
  patterns: readonly (readonly [Json, Place])[],
  context: SymbolicContext,
  { element }: CheckPosition,
): Cases {
  if (!element && context.request.operation === 'DELETE') return SKIP;
  const subject = only(element ?? context.request.object);
  const tried = patterns.map(([pattern, place]) => {
    const rendered = renderValue(pattern, context, place);
    return { isBroken: isError(rendered), miss: matchPattern(valuesIn(rendered), subject, place) };
  });
  // The variables of a pattern are filled in only once those before it have missed.
  const isBroken = any(
    tried.map((each, at) => -any([-each.isBroken, ...tried.slice(0, at).map(({ miss }) => -misses(miss))])),
  );
  return choose(
    isBroken,
    () => ERROR,
    () => outcomeOf(tried.map(({ miss }) => miss)),
  );
}

function isMissingKey(shape: Shape): boolean {
  return shape.kind === 'error' && shape.cause === 'missing';
}

/** The loop stops at the first item that fails or has an error. */
function checkLoop(spec: ValidateForeach, context: SymbolicContext, position: CheckPosition): Cases {
  const { place } = position;
  const found = withQuery(parseTemplate(spec.list ?? '@'), context, within(place, 'list'), (query) =>
    query(context.variable),
  );
  const listed = branch(found, (shape) => (isMissingKey(shape) ? NULL : only(shape)));
  const items = gather(listed, (shape) =>
    typeOf(shape) === 'list'
      ? itemsOf(shape)
      : shape.kind === 'error' || isConstant(shape, null)
        ? []
        : single(only(shape)),
  );
  const outcomeOfItem = memoize((item: Cases) =>
    branch(
      branch(item, (shape) => (isConstant(shape, null) ? SKIP : checkItem(spec, shape, context, position))),
      (shape) => (isMissingKey(shape) ? ERROR : only(shape)),
    ),
  );
  const has =
    (status: string) =>
    (item: Cases): Formula =>
      is(outcomeOfItem(item), status);
  const fails = comesFirst(items, has('fail'), (item) => isError(outcomeOfItem(item)), place);
  const outcome = choose(
    fails,
    () => FAIL,
    () =>
      unlessAnyFails(items, outcomeOfItem, place, () =>
        choose(
          some(items, has('pass')),
          () => PASS,
          () => SKIP,
        ),
      ),
  );
  return choose(
    isError(listed),
    () => ERROR,
    () => outcome,
  );
}

function checkItem(
  spec: ValidateForeach,
  item: Shape,
  outer: SymbolicContext,
  { place, depth, element, confinedTo }: CheckPosition,
): Cases {
  let context = outer;
  for (const suffix of ['', depth]) {
    context = withVariable(context, `element${suffix}`, () => only(item));
    context = withVariable(context, `elementIndex${suffix}`, () => {
      throw new Unsupported(place, 'elementIndex');
    });
  }
  context = withEntries(context, spec.context, place, confinedTo);
  const isMap = typeOf(item) === 'map';
  if (!isMap && spec.elementScope) return ERROR;
  const inner = { place, depth: depth + 1, element: isMap && spec.elementScope !== false ? item : element, confinedTo };
  return branch(conditionsHold(spec.preconditions, context, within(place, 'preconditions')), (held) => {
    if (isConstant(held, true)) return check(spec, context, inner);
    return held.kind === 'error' && !isMissingKey(held) ? only(held) : SKIP;
  });
}
