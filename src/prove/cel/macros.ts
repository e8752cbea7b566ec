import { nodesOf } from '../../cel/index.ts';
import type { Comprehension, Expression } from '../../cel/syntax/ast.ts';
import { isOpaque } from '../logic/equality.ts';
import { and, FALSE } from '../logic/formula.ts';
import { atLeast, flatMap, gather, isEmpty, itemsOf, listOf, single, some } from '../logic/lists.ts';
import { entryOf, keysOf } from '../logic/maps.ts';
import { Unsupported } from '../logic/place.ts';
import type { Cases, Formula, Place, Segment, Shape } from '../logic/types.ts';
import {
  bind,
  boolean,
  branch,
  choose,
  ERROR,
  holds,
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
import { optional } from './access.ts';

/** Translates a part of the macro with its variables bound. */
type Evaluate = (node: Expression, locals?: Readonly<Record<string, Cases>>) => Cases;

/** Whether a value is an error or no boolean. */
function isFaulty(value: Cases): Formula {
  return holds(value, (shape) => typeOf(shape) !== 'boolean');
}

export function expandMacro(node: Comprehension, evaluate: Evaluate, place: Place): Cases {
  const {
    macro,
    variables: [first = '', second],
    body,
  } = node;
  const range = evaluate(node.range);
  if (macro === 'bind') return evaluate(body, { [first]: range });
  if (macro === 'optMap' || macro === 'optFlatMap') {
    return bind(range, (shape) => {
      if (isOpaque(shape)) throw new Unsupported(place, `${macro}() on the result of an unknown function`);
      if (shape.kind !== 'optional' || !shape.content) return shape.kind === 'optional' ? only(shape) : ERROR;
      return bind(evaluate(body, { [first]: only(shape.content) }), (result) =>
        macro === 'optMap' ? optional(result) : result.kind === 'optional' ? only(result) : ERROR,
      );
    });
  }
  if (!['all', 'exists', 'existsOne', 'filter', 'map', 'transformList'].includes(macro))
    throw new Unsupported(place, `${macro}()`);
  const isRange = (shape: Shape): boolean => typeOf(shape) === 'list' || typeOf(shape) === 'map';
  const over = (items: readonly Segment[], localsOf: (item: Cases) => Record<string, Cases>): Cases =>
    loop(node, items, (part, item) => evaluate(part, localsOf(item)), place);
  if (second === undefined) {
    const items = gather(range, (shape) =>
      typeOf(shape) === 'list' ? itemsOf(shape) : typeOf(shape) === 'map' ? keysOf(shape) : [],
    );
    return choose(
      holds(range, isRange),
      () => over(items, (item) => ({ [first]: item })),
      () => ERROR,
    );
  }
  return bind(range, (shape) => {
    if (typeOf(shape) === 'map')
      return over(keysOf(shape), (key) => ({
        [first]: key,
        [second]: valuesIn(bind(key, (name) => entryOf(shape, name))),
      }));
    const readsIndex = [body, node.filter ?? body]
      .flatMap(nodesOf)
      .some((part) => part.kind === 'identifier' && part.name === first);
    if (readsIndex && isRange(shape)) throw new Unsupported(place, 'the index of an item');
    return isRange(shape) ? over(itemsOf(shape), (item) => ({ [second]: item })) : ERROR;
  });
}

function loop(
  { macro, filter, body }: Comprehension,
  items: readonly Segment[],
  evaluate: (part: Expression, item: Cases) => Cases,
  place: Place,
): Cases {
  const isTest = macro !== 'map' && macro !== 'transformList';
  const test = isTest ? body : filter;
  const tested = memoize((item: Cases) => (test ? evaluate(test, item) : known(true)));
  const testFails = some(items, (item) => isFaulty(tested(item)));
  if (macro === 'all' || macro === 'exists') {
    // An error counts only if no item decides the answer.
    const decisive = macro === 'exists';
    return choose(
      some(items, (item) => is(tested(item), decisive)),
      () => known(decisive),
      () =>
        choose(
          testFails,
          () => ERROR,
          () => known(!decisive),
        ),
    );
  }
  const produced = memoize((item: Cases) => (isTest ? item : evaluate(body, item)));
  const bodyFails = isTest
    ? FALSE
    : some(items, (item) => isError(branch(tested(item), (kept) => (isConstant(kept, true) ? produced(item) : NULL))));
  const kept = flatMap(items, (item) => single(valuesIn(produced(item)), is(tested(item), true)));
  return choose(
    -and(-testFails, -bodyFails),
    () => ERROR,
    () => {
      if (macro !== 'existsOne') return only(listOf(kept));
      const hasMore = atLeast(kept, 2);
      if (hasMore === undefined) throw new Unsupported(place, 'exists_one() over nested lists');
      return boolean(and(-isEmpty(kept), -hasMore));
    },
  );
}
