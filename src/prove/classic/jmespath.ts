// JMESPath, in Kyverno's dialect, on unknown values. A missing key is `absent`, which most operators read as null.
import type { Node, NodeOf } from '../../jmespath/ast.ts';
import { isTruthy } from '../../jmespath/semantics.ts';
import type { Json } from '../../values/json.ts';
import { call } from '../logic/calls.ts';
import { equal } from '../logic/equality.ts';
import { FALSE, TRUE, truth } from '../logic/formula.ts';
import { afterErrors, flatMap, gather, isEmpty, itemAt, itemsOf, listOf, literalList, single } from '../logic/lists.ts';
import { entryOf, keysOf, valuesOf } from '../logic/maps.ts';
import { orderHolds, orderOfNumbers } from '../logic/numbers.ts';
import { unlessAnyFails } from '../logic/order.ts';
import { naming, Unsupported } from '../logic/place.ts';
import { equalTexts } from '../logic/text.ts';
import type { Cases, Formula, Place, Shape } from '../logic/types.ts';
import {
  ABSENT,
  bind,
  bindAll,
  boolean,
  branch,
  choose,
  constant,
  holds,
  isConstant,
  isNumber,
  known,
  mapOf,
  memoize,
  NULL,
  only,
  orElse,
  typeOf,
  valuesIn,
} from '../logic/value.ts';
import { callFunction } from './functions.ts';

/** An expression starts from a value, or from the variables of a rule. */
export type QueryRoot = Shape | ((name: string) => Cases);

export interface QueryScope {
  readonly place: Place;
  /** Gives the value of a literal or a key, which may hold the markers of nested variables. */
  readonly fill: (value: Json) => Shape;
}

export function truthy(shape: Shape): Formula {
  if (shape.kind === 'constant') return truth(isTruthy(shape.value as Json));
  const type = typeOf(shape);
  if (type === 'string') return -equalTexts(shape, constant(''));
  if (type === 'list' || type === 'map') return -isEmpty(type === 'list' ? itemsOf(shape) : keysOf(shape));
  return isNumber(shape) ? TRUE : FALSE;
}

const ORDERINGS: Readonly<Record<string, (sign: number) => boolean>> = {
  '<': (sign) => sign < 0,
  '<=': (sign) => sign <= 0,
  '>': (sign) => sign > 0,
  '>=': (sign) => sign >= 0,
};

export function search(node: Node, subject: QueryRoot, scope: QueryScope): Cases {
  const { place } = scope;
  const raw = (part: Node): Cases => search(part, subject, scope);
  const value = (part: Node): Cases => orElse(raw(part), NULL);
  switch (node.type) {
    case 'current':
    case 'identity':
      if (typeof subject === 'function') throw new Unsupported(place, '@ for all the variables of a rule');
      return only(subject);
    case 'literal':
      return only(scope.fill(node.value));
    case 'field': {
      const key = scope.fill(node.name);
      if (typeof subject !== 'function') return typeOf(subject) === 'map' ? entryOf(subject, key) : NULL;
      if (key.kind !== 'constant') throw new Unsupported(place, 'a variable whose name comes from the request');
      return subject(key.value as string);
    }
    case 'child':
      return bind(raw(node.left), (left) => (left.kind === 'absent' ? ABSENT : search(node.right, left, scope)));
    case 'pipe':
      return bind(value(node.left), (left) => orElse(search(node.right, left, scope), NULL));
    case 'or': {
      const right = memoize(value);
      return bind(value(node.left), (left) =>
        choose(
          truthy(left),
          () => only(left),
          () => right(node.right),
        ),
      );
    }
    case 'and': {
      const right = memoize(raw);
      return bind(value(node.left), (left) =>
        choose(
          truthy(left),
          () => right(node.right),
          () => only(left),
        ),
      );
    }
    case 'not':
      return bind(value(node.operand), (operand) => boolean(-truthy(operand)));
    case 'comparison':
      return bindAll([value(node.left), value(node.right)], (sides) =>
        compare(node.operator, sides as [Shape, Shape], place),
      );
    case 'index':
      return bind(raw(node.left), (left) =>
        left.kind === 'absent' ? ABSENT : typeOf(left) === 'list' ? index(left, node.index, place) : NULL,
      );
    case 'flatten':
      return onList(forgiving(raw(node.left)), (list) =>
        only(
          listOf(
            flatMap(itemsOf(list), (item) =>
              item.some(({ shape }) => typeOf(shape) === 'list') ? gather(item, spread) : single(item),
            ),
          ),
        ),
      );
    case 'projection':
      return onList(raw(node.left), (list) => project(list, node, scope));
    case 'filter':
      return onList(forgiving(raw(node.left)), (list) => project(list, node, scope));
    case 'valueProjection':
      return bind(forgiving(raw(node.left)), (map) =>
        typeOf(map) === 'map' ? project(listOf(valuesOf(map)), node, scope) : NULL,
      );
    case 'list':
      return typeof subject !== 'function' && isConstant(subject, null) ? NULL : literalList(node.items.map(value));
    case 'object': {
      if (typeof subject !== 'function' && isConstant(subject, null)) return NULL;
      if (node.entries.some(({ key }) => scope.fill(key).kind !== 'constant'))
        throw new Unsupported(place, 'a key that comes from the request');
      const fields = node.entries.map((entry) => [entry.key, value(entry.value)] as const);
      return afterErrors(
        fields.map(([, field]) => field),
        () => only(mapOf(Object.fromEntries(fields.map(([key, field]) => [key, valuesIn(field)])))),
      );
    }
    case 'call':
      if (node.args.some(({ type }) => type === 'reference')) return mapItems(node, value, scope);
      return callFunction(node.name, node.args.map(value), place);
    default:
      throw new Unsupported(place, `a JMESPath ${node.type}`);
  }
}

function spread(item: Shape): ReturnType<typeof itemsOf> {
  return typeOf(item) === 'list' ? itemsOf(item) : single(only(item));
}

function onList(value: Cases, next: (list: Shape) => Cases): Cases {
  return bind(value, (shape) => (typeOf(shape) === 'list' ? next(shape) : NULL));
}

function forgiving(value: Cases): Cases {
  return branch(value, (shape) => (shape.kind === 'error' && shape.cause === 'argument' ? NULL : only(shape)));
}

function compare(operator: string, [left, right]: [Shape, Shape], place: Place): Cases {
  const accepts = ORDERINGS[operator];
  if (!accepts) return boolean(operator === '==' ? equal(left, right, place) : -equal(left, right, place));
  return isNumber(left) && isNumber(right) ? boolean(orderHolds(orderOfNumbers(left, right, place), accepts)) : NULL;
}

function index(list: Shape, at: number, place: Place): Cases {
  const item = itemAt(list, at);
  if (item) return orElse(item, NULL);
  const run = (items: Json[]): Json => items.at(at) ?? null;
  const signature = {
    name: `item ${at}`,
    run,
    place: naming(place, `the item [${at}] of a computed list`),
    isTotal: true,
  };
  return choose(
    isEmpty(itemsOf(list)),
    () => NULL,
    () => call(signature, [list]),
  );
}

function project(list: Shape, node: NodeOf<'projection' | 'valueProjection' | 'filter'>, scope: QueryScope): Cases {
  const items = itemsOf(list);
  const result = memoize((item: Cases) =>
    bind(item, (shape) => {
      const projected = memoize((part: Node) => search(part, shape, scope));
      const kept = 'condition' in node ? search(node.condition, shape, scope) : known(true);
      return bind(kept, (test) =>
        choose(
          truthy(test),
          () => projected(node.right),
          () => NULL,
        ),
      );
    }),
  );
  const isValue = (shape: Shape): boolean =>
    shape.kind !== 'absent' && shape.kind !== 'error' && !isConstant(shape, null);
  return unlessAnyFails(items, result, scope.place, () =>
    only(
      listOf(
        flatMap(items, (item) =>
          single(valuesIn(result(item).filter(({ shape }) => isValue(shape))), holds(result(item), isValue)),
        ),
      ),
    ),
  );
}

function mapItems(node: NodeOf<'call'>, value: (part: Node) => Cases, scope: QueryScope): Cases {
  const [reference, list] = node.args;
  if (node.name !== 'map' || reference?.type !== 'reference' || !list)
    throw new Unsupported(scope.place, `${node.name}()`);
  const result = memoize((item: Cases) => bind(item, (shape) => orElse(search(reference.operand, shape, scope), NULL)));
  return bind(value(list), (shape) => {
    if (typeOf(shape) !== 'list') return only({ kind: 'error', cause: 'argument' });
    const items = itemsOf(shape);
    return unlessAnyFails(items, result, scope.place, () =>
      only(listOf(flatMap(items, (item) => single(valuesIn(result(item)))))),
    );
  });
}
