// CEL's operators and functions. Those that are not modelled here are unknown functions, which run the engine's own.
import { LRUCache } from 'lru-cache';
import { CelCompileError } from '../../cel/errors.ts';
import { Activation, type CelEnvironment, type Program, type Value } from '../../cel/index.ts';
import type { Schema } from '../../kube/openapi.ts';
import { parseQuantity } from '../../values/quantity.ts';
import { call, totalCall } from '../logic/calls.ts';
import { equal, equalCases, isOpaque, plainNumber, sizeOf } from '../logic/equality.ts';
import { and, FALSE, ifElse, or, truth } from '../logic/formula.ts';
import { every, flatMap, gather, itemsOf, listOf, some } from '../logic/lists.ts';
import { entryOf } from '../logic/maps.ts';
import {
  hasAmount,
  type Ordering,
  orderHolds,
  orderOfNumbers,
  orderOfText,
  QUANTITY,
  reverse,
} from '../logic/numbers.ts';
import { naming, Unsupported } from '../logic/place.ts';
import { split } from '../logic/split.ts';
import { JSON_TYPES } from '../logic/term.ts';
import {
  changeCase,
  concatenate,
  hasAffix,
  isRegex,
  matchesRegex,
  matchesWildcard,
  NUMBER_SYNTAX,
  numberText,
  testText,
} from '../logic/text.ts';
import type { Cases, Formula, Hints, Place, Segment, Shape, TermType } from '../logic/types.ts';
import {
  bind,
  boolean,
  choose,
  constant,
  ERROR,
  holds,
  isConstant,
  isNumber,
  isPresent,
  known,
  literalOf,
  NOW,
  only,
  orElse,
  typeOf,
} from '../logic/value.ts';
import { fromEngine, optional } from './access.ts';
import { wildcardIn } from './wildcard-regex.ts';

/** A call, with the text that the engine can run it by. In `source`, the arguments are `a0`, `a1` and so on. */
export interface Callee {
  readonly name: string;
  readonly source: string;
  readonly environment: CelEnvironment;
  readonly place: Place;
}

type Model = (callee: Callee, ...args: never[]) => Cases | undefined;

const ANY_TYPE: readonly TermType[] = [...JSON_TYPES, 'other'];
const TEXTS: Schema = { type: 'array', items: { type: 'string' } };
const RESULTS: readonly (readonly [RegExp, readonly TermType[]])[] = [
  [/^(?:_[<>]=?_|@in|!_|has|is[A-Z]\w*|contains\w*|startsWith|endsWith|matches|sets\.\w+|hasValue)$/, ['boolean']],
  [/^(?:string|trim|replace|substring|join|charAt|lowerAscii|upperAscii|format|find)$/, ['string']],
  [/^(?:int|size|indexOf|lastIndexOf|compareTo)$/, ['integer']],
  [/^(?:_?-_|_[*/%]_|double|asApproximateFloat)$/, ['integer', 'fraction', 'other']],
  [/^(?:split|findAll)$/, ['list']],
  [/^(?:quantity|duration|timestamp|url|ip|cidr|semver|image|time\.now)$/, ['other']],
];
/** These never fail when all their arguments are texts. */
const TOTAL_ON_TEXTS = /^(?:trim|replace|split|is(?:URL|IP|CIDR|Semver|Image)|time\.now)$/;

const programs = new WeakMap<CelEnvironment, LRUCache<string, Program>>();

function run({ source, environment, place, name }: Callee, args: readonly Value[]): Value {
  const cache = programs.get(environment) ?? new LRUCache<string, Program>({ max: 1000 });
  programs.set(environment, cache);
  try {
    const variables = Object.fromEntries(args.map((_, at) => [`a${at}`, 'dyn']));
    if (!cache.has(source)) cache.set(source, environment.extend({ variables }).compile(source));
  } catch (error) {
    throw error instanceof CelCompileError ? new Unsupported(place, `${name}()`) : error;
  }
  const bindings = Object.fromEntries(args.map((value, at) => [`a${at}`, value]));
  return (cache.get(source) as Program).evaluate(
    new Activation(bindings, { now: () => NOW, random: () => 0 }, undefined),
  );
}

/** Runs the call if its arguments are known, and is an unknown function otherwise. */
export function unknownCall(callee: Callee, args: readonly Shape[], hints?: Hints): Cases {
  const { name, source, place } = callee;
  const signature = {
    name: `cel ${source}`,
    run: (...values: Value[]) => run(callee, values),
    place: naming(
      place,
      /^\w/.test(name) && !name.startsWith('_') ? `${name}()` : `${source.replace(/a\d/g, '…')} on these values`,
    ),
    types: RESULTS.find(([names]) => names.test(name))?.[1] ?? ANY_TYPE,
    schema: name === 'split' || name === 'findAll' ? TEXTS : undefined,
    isTotal: TOTAL_ON_TEXTS.test(name) && args.every((arg) => typeOf(arg) === 'string'),
    isImpure: name === 'time.now',
    hints,
  };
  return bind(orElse(call(signature, args), ERROR), (shape) =>
    only(shape.kind === 'constant' ? fromEngine(shape.value) : shape),
  );
}

const areTexts = (...args: Shape[]): boolean => args.every((arg) => typeOf(arg) === 'string');

function ordering(accepts: (sign: number) => boolean): Model {
  return ({ place }, one: Shape, other: Shape) => {
    const [left, right] = [plainNumber(one), plainNumber(other)];
    if (isNumber(left) && isNumber(right)) return boolean(orderHolds(orderOfNumbers(left, right, place), accepts));
    return isOpaque(left) || isOpaque(right) || areTexts(left, right) ? undefined : ERROR;
  };
}

function affix(method: 'startsWith' | 'endsWith' | 'includes'): Model {
  return ({ place }, text: Shape, part: Shape) =>
    areTexts(text, part) ? boolean(hasAffix(method, text, part, place)) : isOpaque(text) ? undefined : ERROR;
}

function caseModel(callee: Callee, text: Shape): Cases {
  return areTexts(text)
    ? only(changeCase(callee.name, (value) => run(callee, [value]) as string, text, callee.place))
    : ERROR;
}

function stringModel(callee: Callee, value: Shape): Cases | undefined {
  const type = typeOf(value);
  if (type === 'string') return only(value);
  if (type === 'integer') return only(numberText(value, callee.place));
  if (type !== 'fraction') return type === 'list' || type === 'map' ? ERROR : undefined;
  const signature = {
    name: 'double text',
    run: (number: Value) => run(callee, [number]),
    place: naming(callee.place, 'a number read as text'),
    hints: { syntax: NUMBER_SYNTAX },
  };
  return only(totalCall('string', signature, [value]));
}

/** The sum of the sizes of several lists is the size of the list that joins them. */
function sumModel({ place }: Callee, list: Shape): Cases | undefined {
  const counted = (size: Shape): readonly Segment[] | undefined =>
    size.kind === 'term' ? size.term.hints.counted : isConstant(size, 0) ? [] : undefined;
  const sizes = typeOf(list) === 'list' ? itemsOf(list) : undefined;
  if (!sizes || some(sizes, (item) => holds(item, (size) => !counted(size))) !== FALSE) return undefined;
  return only(sizeOf(listOf(flatMap(sizes, (item) => gather(item, (size) => counted(size) ?? []))), place));
}

/** Kubernetes also takes a suffix with no number, such as `Mi`, for zero. */
function isBareSuffix(text: Shape, environment: CelEnvironment, place: Place): Formula {
  const callee = { name: 'isQuantity', source: 'isQuantity(a0)', environment, place };
  return testText(text, {
    key: 'bare suffix',
    holds: (value: string) => !parseQuantity(value) && run(callee, [value]) === true,
    samples: ['Mi'],
    within: { regex: '^[+-]?\\.?(?:[KMGTPE]i|[eE][+-]?\\d+|[numkMGTPE])?$' },
  });
}

function isQuantity({ environment, place }: Callee, text: Shape): Formula {
  return or(hasAmount(text, QUANTITY), isBareSuffix(text, environment, place));
}

function orderOfQuantities(left: Shape, right: Shape): Ordering | undefined {
  if (left.kind === 'constant' && right.kind === 'term') {
    const order = orderOfQuantities(right, left);
    return order && reverse(order);
  }
  const text = left.kind === 'term' ? left.term.hints.quantityOf : undefined;
  const other =
    right.kind === 'constant' ? (right.value as { typeName?: string; value: { nanos: bigint } } | null) : null;
  if (!text || other?.typeName !== 'kubernetes.Quantity') return undefined;
  const { nanos } = other.value;
  const { less, equal: same, greater } = orderOfText(text, QUANTITY, nanos);
  const orZero = (formula: Formula, whenZero: boolean): Formula =>
    ifElse(hasAmount(text, QUANTITY), formula, truth(whenZero));
  return { less: orZero(less, nanos > 0n), equal: orZero(same, nanos === 0n), greater: orZero(greater, nanos < 0n) };
}

function quantityModel(result: (order: Ordering) => Cases): Model {
  return (_, left: Shape, right: Shape) => {
    const order = orderOfQuantities(left, right);
    return order && result(order);
  };
}

function areEqual({ place }: Callee, left: Shape, right: Shape): Formula {
  return orderOfQuantities(left, right)?.equal ?? equal(left, right, place);
}

function setModel(
  test: (
    contains: (whole: Shape, part: Shape, quantifier: typeof some) => Formula,
    left: Shape,
    right: Shape,
  ) => Formula,
): Model {
  return ({ place }, left: Shape, right: Shape) => {
    if (typeOf(left) !== 'list' || typeOf(right) !== 'list') return ERROR;
    return boolean(
      test(
        (whole, part, quantifier) =>
          quantifier(itemsOf(part), (item) => some(itemsOf(whole), (other) => equalCases(item, other, place))),
        left,
        right,
      ),
    );
  };
}

const MODELS: Readonly<Record<string, Model>> = {
  '_==_': (callee, left: Shape, right: Shape) => boolean(areEqual(callee, left, right)),
  '_!=_': (callee, left: Shape, right: Shape) => boolean(-areEqual(callee, left, right)),
  '_<_': ordering((sign) => sign < 0),
  '_<=_': ordering((sign) => sign <= 0),
  '_>_': ordering((sign) => sign > 0),
  '_>=_': ordering((sign) => sign >= 0),
  '!_': () => ERROR,
  '_+_': ({ place }, left: Shape, right: Shape) => {
    if (areTexts(left, right)) return only(concatenate([left, right], place));
    if (typeOf(left) === 'list' && typeOf(right) === 'list') return only(listOf([...itemsOf(left), ...itemsOf(right)]));
    return [left, right].every((side) => isNumber(side) || isOpaque(side)) ? undefined : ERROR;
  },
  '@in': ({ place }, item: Shape, whole: Shape) => {
    if (typeOf(whole) === 'list') return boolean(some(itemsOf(whole), (other) => equalCases(only(item), other, place)));
    if (typeOf(whole) !== 'map') return isOpaque(whole) ? undefined : ERROR;
    return areTexts(item)
      ? boolean(isPresent(entryOf(whole, item)))
      : whole.kind === 'constant' || isOpaque(item)
        ? undefined
        : known(false);
  },
  dyn: (_, value: Shape) => only(value),
  type: (callee, value: Shape) => {
    const sample = { string: '', integer: 1, fraction: 0.5, list: [], map: {} }[typeOf(value) as string];
    return sample === undefined ? undefined : unknownCall(callee, [constant(sample)]);
  },
  size: ({ place }, value: Shape) =>
    ['string', 'list', 'map'].includes(typeOf(value))
      ? only(sizeOf(value, place))
      : isOpaque(value)
        ? undefined
        : ERROR,
  string: stringModel,
  sum: sumModel,
  int: (_, value: Shape) => (typeOf(value) === 'integer' ? only(value) : undefined),
  startsWith: affix('startsWith'),
  endsWith: affix('endsWith'),
  contains: affix('includes'),
  matches: ({ place }, text: Shape, pattern: Shape) => {
    if (!areTexts(text, pattern)) return ERROR;
    const [regex, wildcard] = [literalOf(pattern), wildcardIn(pattern)];
    if (wildcard) return boolean(matchesWildcard(wildcard, text, place));
    return isRegex(regex) ? boolean(matchesRegex(text, regex)) : undefined;
  },
  replace: (callee, text: Shape, old: Shape, replacement: Shape, limit?: Shape) => {
    const [mark, by] = [literalOf(old), literalOf(replacement)];
    if (!areTexts(text) || mark === undefined || by === undefined || limit) return undefined;
    return unknownCall(callee, [text, old, replacement], { replaced: { text, mark, by } });
  },
  split: ({ place }, text: Shape, separator: Shape, limit?: Shape) =>
    areTexts(text) && !limit ? split(text, separator, place) : undefined,
  flatten: (_, list: Shape, depth?: Shape) => {
    const items = typeOf(list) === 'list' && !depth ? itemsOf(list) : undefined;
    if (!items || some(items, (item) => holds(item, (shape) => typeOf(shape) !== 'list')) !== FALSE) return undefined;
    return only(listOf(flatMap(items, (item) => gather(item, itemsOf))));
  },
  lowerAscii: caseModel,
  upperAscii: caseModel,
  isQuantity: (callee, text: Shape) => (areTexts(text) ? boolean(isQuantity(callee, text)) : ERROR),
  quantity: (callee, text: Shape) => {
    if (text.kind !== 'term' || !areTexts(text)) return ERROR;
    const signature = {
      name: 'quantity',
      run: (value: Value) => run(callee, [value]),
      place: naming(callee.place, 'quantity()'),
      hints: { quantityOf: text },
    };
    return choose(
      isQuantity(callee, text),
      () => only(totalCall('other', signature, [text])),
      () => ERROR,
    );
  },
  compareTo: quantityModel(({ less, equal: same }) =>
    choose(
      less,
      () => known(-1),
      () =>
        choose(
          same,
          () => known(0),
          () => known(1),
        ),
    ),
  ),
  isLessThan: quantityModel(({ less }) => boolean(less)),
  isGreaterThan: quantityModel(({ greater }) => boolean(greater)),
  hasValue: (_, value: Shape) =>
    value.kind === 'optional' ? known(value.content !== undefined) : isOpaque(value) ? undefined : ERROR,
  value: (_, value: Shape) =>
    value.kind === 'optional' && value.content ? only(value.content) : isOpaque(value) ? undefined : ERROR,
  'optional.of': (_, value: Shape) => optional(value),
  'sets.contains': setModel((contains, left, right) => contains(left, right, every)),
  'sets.intersects': setModel((contains, left, right) => contains(left, right, some)),
  'sets.equivalent': setModel((contains, left, right) =>
    and(contains(left, right, every), contains(right, left, every)),
  ),
};

export function applyFunction(callee: Callee, args: readonly Shape[]): Cases {
  const model =
    Object.hasOwn(MODELS, callee.name) && args.some(({ kind }) => kind !== 'constant')
      ? MODELS[callee.name]
      : undefined;
  return model?.(callee, ...(args as never[])) ?? unknownCall(callee, args);
}
