// Fields and entries of maps that may be partly unknown.
import type { Value } from '../../cel/index.ts';
import { all, TRUE } from './formula.ts';
import { overMembers, single } from './lists.ts';
import { equalTexts } from './text.ts';
import type { Cases, Segment, Shape, Term, TypedTerm } from './types.ts';
import { ABSENT, branch, choose, constant, isPresent, known, literalOf, only, read, typeOf } from './value.ts';

interface Parts {
  readonly fields: ReadonlyMap<string, Cases>;
  /** The unknown map that holds any other key. */
  readonly rest: Term | undefined;
}

/** Gives a map as the fields that can be listed and the rest. A schema lists all the fields of a struct. */
function partsOf(shape: Shape): Parts {
  if (shape.kind === 'constant') {
    const entries = Object.entries(shape.value as Record<string, Value>);
    return { fields: new Map(entries.map(([key, value]) => [key, known(value)])), rest: undefined };
  }
  const base = shape.kind === 'term' ? shape.term : shape.kind === 'map' ? shape.base : undefined;
  const written = shape.kind === 'map' ? shape.fields : new Map<string, Cases>();
  const names = base?.knownFields;
  if (!base || !names) return { fields: written, rest: base };
  return {
    fields: new Map([...names.map((name) => [name, read(base.entry(name))] as const), ...written]),
    rest: undefined,
  };
}

/** Gives the field of a shape that is a map. It may be absent. */
export function fieldOf(map: Shape, name: string): Cases {
  if (map.kind === 'term') return read(map.term.entry(name));
  if (map.kind === 'map') return map.fields.get(name) ?? (map.base ? read(map.base.entry(name)) : ABSENT);
  const fields = (map.kind === 'constant' ? map.value : {}) as Record<string, Value>;
  return Object.hasOwn(fields, name) ? known(fields[name] as Value) : ABSENT;
}

/** Follows a path of fields. Whatever is not a map has no fields. */
export function fieldAt(start: Cases, ...path: readonly string[]): Cases {
  return path.reduce(
    (value, name) => branch(value, (shape) => (typeOf(shape) === 'map' ? fieldOf(shape, name) : ABSENT)),
    start,
  );
}

/** Gives the entry of a map under a key that is any text. */
export function entryOf(map: Shape, key: Shape): Cases {
  const name = literalOf(key);
  if (name !== undefined) return fieldOf(map, name);
  const { fields, rest } = partsOf(map);
  return [...fields].reduce(
    (others, [field, value]) =>
      choose(
        equalTexts(key, constant(field)),
        () => value,
        () => others,
      ),
    rest ? read(rest.entry(key as TypedTerm)) : ABSENT,
  );
}

/** Gives the items of a list that holds the result of `each` for every entry of the map. */
export function entriesOf(map: Shape, each: (key: Shape, value: Cases) => Cases): Segment[] {
  const { fields, rest } = partsOf(map);
  const listed = [...fields].flatMap(([name, value]) => single(each(constant(name), present(value)), isPresent(value)));
  if (!rest) return listed;
  const others = overMembers(rest.as('map'), (entry) => {
    const key = keyOf(entry);
    const isOther = all([...fields.keys()].map((name) => -equalTexts(key, constant(name))));
    return single(each(key, present(read(entry))), isOther);
  });
  return [...listed, others];
}

export function valuesOf(map: Shape): readonly Segment[] {
  return (map.kind === 'map' && map.values) || entriesOf(map, (_, value) => value);
}

export function keysOf(map: Shape): Segment[] {
  return entriesOf(map, only);
}

export function keyOf({ origin }: Term): Shape {
  const key = origin.kind === 'entry' ? origin.key : '';
  return typeof key === 'string' ? constant(key) : key;
}

function present(value: Cases): Cases {
  const cases = value.filter(({ shape }) => shape.kind !== 'absent');
  return cases.length === 1 ? cases.map(({ shape }) => ({ when: TRUE, shape })) : cases;
}

/** Gives the same map with some fields replaced. */
export function withFields(map: Shape, changed: Iterable<readonly [string, Cases]>): Shape {
  if (map.kind === 'term') return { kind: 'map', base: map.term, fields: new Map(changed) };
  if (map.kind === 'map') return { kind: 'map', base: map.base, fields: new Map([...map.fields, ...changed]) };
  return { kind: 'map', fields: new Map([...partsOf(map).fields, ...changed]) };
}
