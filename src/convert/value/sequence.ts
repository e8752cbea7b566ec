// Lists, as the loops that would give their items. A projection or a filter adds to the loops, and builds no list.
import type { Schema } from '../../kube/openapi.ts';
import { and, binary, choose, isTrue, macro, not, TRUE } from '../cel/logic.ts';
import { hasType } from '../cel/text.ts';
import { call, type Cel, concat, list, literal, local, method, named, select } from '../cel/tree.ts';
import { refuse } from '../refusal.ts';
import {
  field,
  knownValue,
  NULL,
  orElse,
  type Sequence,
  STRING,
  asPresent,
  type TranslatedValue,
  typeOf,
  within,
} from './value.ts';

/** Gives the items of a list. An absent list has none. */
export function itemsOf(value: TranslatedValue): Sequence {
  if (value.sequence) return value.sequence;
  const each = local(singular(value.hint));
  const shapes = value.shapes?.map((shape) => shape.item());
  const item = {
    get: each,
    present: TRUE,
    schema: value.schema?.items,
    shapes,
    holdsWildcards: value.holdsWildcards,
    isRestricted: value.isRestricted,
  };
  return { loops: [{ local: each, over: orElse(value, []).get, where: TRUE }], item };
}

/** Gives the keys of a map. An absent map has none. */
export function keysOf(map: TranslatedValue): Sequence {
  const key = local('key');
  const item = {
    get: key,
    present: TRUE,
    schema: STRING,
    shapes: map.shapes?.map((shape) => shape.keys()),
    isRestricted: true,
  };
  return { loops: [{ local: key, over: orElse(map, {}).get, where: TRUE }], item };
}

export function valuesOf(map: TranslatedValue): TranslatedValue {
  if (map.values) return map.values();
  const keys = keysOf(map);
  const { schema, shapes, holdsWildcards, isRestricted } = field(map, 'sample');
  const item = { get: select(map.get, keys.item.get), present: TRUE, schema, shapes, holdsWildcards, isRestricted };
  return collect({ ...keys, item }, map.present);
}

/** Gives a value of any type as a list: itself if it is one, and else a list of it. */
export function asList(value: TranslatedValue): TranslatedValue {
  const type = typeOf(value);
  if (type === 'array' || value.shapes?.some((shape) => shape.items)) return value;
  const one = {
    ...value,
    optional: undefined,
    either: undefined,
    schema: { type: 'array' as const, items: value.schema },
  };
  const get = type === 'unknown' ? choose(hasType(value.get, 'list'), value.get, list([value.get])) : list([value.get]);
  const each = local(singular(value.hint));
  const loops = [{ local: each, over: choose(value.present, get, literal([])), where: TRUE }];
  return { ...one, get, sequence: { loops, item: { ...asPresent(value), get: each, either: undefined } } };
}

export function where(sequence: Sequence, test: Cel): Sequence {
  const last = sequence.loops.length - 1;
  return {
    ...sequence,
    loops: sequence.loops.map((loop, at) => (at === last ? { ...loop, where: and(loop.where, test) } : loop)),
  };
}

/** Applies `change` to each item. Results that are absent are dropped later, by `withoutAbsent`. */
export function project(sequence: Sequence, change: (item: TranslatedValue) => TranslatedValue): Sequence {
  return { loops: sequence.loops, item: change(sequence.item) };
}

/** Leaves out absent items. It is put off until here so that a chain of optional fields needs no test of its own. */
export function withoutAbsent(sequence: Sequence): Sequence {
  return isTrue(sequence.item.present)
    ? sequence
    : { ...where(sequence, sequence.item.present), item: asPresent(sequence.item) };
}

/** The schema of items that were written in one list, and of which some may be lists themselves. */
const MAYBE_LIST: Schema = {};

const mayBeList = (value: TranslatedValue): boolean => ['array', 'unknown'].includes(typeOf(value));

/** Takes away one level of nesting. In `a[].[b, c][]` that is the level of `[b, c]`, so a list in `b` stays a list. */
export function flatten(value: TranslatedValue): Sequence {
  if (value.parts) {
    const lists = value.parts.map((part) => (mayBeList(part) ? withoutNulls(part) : alone(part)));
    return itemsOf(joined(lists, value));
  }
  const outer = itemsOf(value);
  const { item } = outer;
  // Without a schema, a list is taken not to hold lists directly, which Kubernetes APIs avoid.
  if (!mayBeList(item) || (typeOf(item) === 'unknown' && item.get.op === 'local' && item.schema !== MAYBE_LIST))
    return outer;
  const [only, second] = item.parts ?? [];
  if (only && !second) return withoutAbsent({ ...outer, item: within(item, only) });
  // Once such a list is an item of a loop, nothing says which of its members are null.
  if (item.parts?.some((part) => withoutNulls(part) !== part))
    refuse('a flatten of lists within lists, whose members may be absent');
  const inner = itemsOf(item.parts ? joined(item.parts.map(alone), item) : asList(withShapesOfItems(item)));
  return { loops: [...outer.loops, ...inner.loops], item: inner.item };
}

/** An item may stand for several fields. Where one of them is a list, the self-check must vary that list's items. */
function withShapesOfItems(value: TranslatedValue): TranslatedValue {
  if (value.schema !== MAYBE_LIST) return value;
  const shapes = value.shapes?.map((shape) => (shape.schema?.type === 'array' ? shape.item() : shape));
  return { ...value, schema: undefined, shapes };
}

function joined(lists: readonly TranslatedValue[], whole: TranslatedValue): TranslatedValue {
  const areContainers = lists.every(({ hint }) => /containers$/i.test(hint ?? ''));
  const all = choose(
    whole.present,
    concat(
      lists.map((part) => orElse(part, []).get),
      [],
    ),
    literal([]),
  );
  return {
    get: areContainers ? named('containers', all) : all,
    present: TRUE,
    schema: joinedSchema(lists),
    shapes: lists.flatMap(({ shapes }) => shapes ?? []),
    hint: areContainers ? 'containers' : undefined,
  };
}

/** The items of joined lists are sure to have a field only if the items of every list are. */
function joinedSchema(lists: readonly TranslatedValue[]): TranslatedValue['schema'] {
  const first = lists[0]?.schema;
  const types = new Set(lists.map(({ schema }) => typeOf({ schema: schema?.items })));
  if (types.has('array') ? types.size > 1 : lists.some(({ schema }) => schema?.items === MAYBE_LIST))
    return { type: 'array', items: MAYBE_LIST };
  if (types.size > 1 && !types.has('unknown')) return { type: 'array' };
  if (!first?.items?.required) return first;
  const required = first.items.required.filter((key) =>
    lists.every(({ schema }) => schema?.items?.required?.includes(key)),
  );
  return { ...first, items: { ...first.items, required } };
}

/** Makes a list of one value, which is absent where the value is. */
function alone({ get, present, schema = MAYBE_LIST, shapes }: TranslatedValue): TranslatedValue {
  return {
    get: list([get]),
    present,
    schema: { type: 'array', items: schema },
    shapes: shapes?.map((shape) => shape.inList()),
  };
}

/** A list that is written out holds null for what is absent, which the projection after a flatten drops. */
function withoutNulls(value: TranslatedValue): TranslatedValue {
  const { parts } = value;
  if (!parts || parts.every(({ present }) => isTrue(present))) return value;
  const kept = parts.map(({ present, get }) => choose(present, list([call('dyn', get)]), literal([])));
  return { ...value, get: concat(kept, []), parts: undefined };
}

export function some(sequence: Sequence, test: (item: TranslatedValue) => Cel): Cel {
  const { loops, item } = withoutAbsent(sequence);
  return loops.reduceRight((body, loop) => macro(loop.over, 'exists', loop.local, and(loop.where, body)), test(item));
}

export function every(sequence: Sequence, test: (item: TranslatedValue) => Cel): Cel {
  return not(some(sequence, (item) => not(test(item))));
}

export function count(sequence: Sequence): Cel {
  const [inner, ...outer] = withoutAbsent(sequence).loops.toReversed();
  const size = inner ? call('size', kept(inner)) : literal(1);
  return outer.reduce((body, loop) => method(macro(kept(loop), 'map', loop.local, body), 'sum'), size);
}

function kept(loop: Sequence['loops'][number]): Cel {
  return isTrue(loop.where) ? loop.over : macro(loop.over, 'filter', loop.local, loop.where);
}

/** Gives the sequence as a value, which is null where `present` does not hold. */
export function collect(sequence: Sequence, present: Cel = TRUE): TranslatedValue {
  const { loops, item } = withoutAbsent(sequence);
  const get = loops.reduceRight((body, loop, at) => {
    const mapped = macro(kept(loop), 'map', loop.local, body);
    return at === loops.length - 1 || mapped.op === 'literal' ? mapped : method(mapped, 'flatten');
  }, item.get);
  return {
    get,
    present,
    nullable: true,
    schema: { type: 'array', items: item.schema },
    sequence,
    holdsWildcards: item.holdsWildcards,
    isRestricted: item.isRestricted,
  };
}

export function itemAt(value: TranslatedValue, index: number): TranslatedValue {
  const known = knownValue(value);
  if (known === null || (value.parts && !value.parts.at(index))) return NULL;
  const part = value.parts?.at(index);
  if (part) return part;
  const { item } = itemsOf(value);
  const all = orElse(value, []).get;
  const key = index < 0 ? binary(call('size', all), '-', literal(-index)) : literal(index);
  const optional: Cel = { op: 'select', target: all, key, optional: true };
  const present = binary(call('size', all), '>', literal(index < 0 ? -index - 1 : index));
  const { schema, shapes, holdsWildcards, isRestricted } = item;
  return {
    get: { ...optional, target: value.get, optional: false },
    optional,
    present,
    nullable: true,
    schema,
    shapes,
    holdsWildcards,
    isRestricted,
  };
}

export function fieldAt(value: TranslatedValue, path: readonly string[]): TranslatedValue {
  return path.reduce(field, value);
}

function singular(hint: string | undefined): string {
  if (hint && /containers$/i.test(hint)) return 'container';
  if (hint === 'add' || hint === 'drop') return 'capability';
  const name = hint?.replace(/ies$/, 'y').replace(/(?<=ss)es$|(?<!s)s$/, '');
  return name && name !== hint && !['resource', 'image', 'key'].includes(name) ? name : 'item';
}
