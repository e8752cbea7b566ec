// Lists of any length. A question about a list becomes a quantifier, so no proof depends on a bound.
import type { Value } from '../../cel/index.ts';
import { all, and, any, conjunctsOf, FALSE, intern, TRUE } from './formula.ts';
import type { Cases, Formula, Segment, Shape, Term, TypedTerm } from './types.ts';
import { choose, known, memoize, NULL, read, valuesIn } from './value.ts';

/** The variables of the quantifiers that are being built. */
let inScope: readonly Term[] = [];
const variablesOver = new WeakMap<TypedTerm, Term[]>();

function withScope<T>(variables: readonly Term[], work: () => T): T {
  const outer = inScope;
  inScope = [...outer, ...variables];
  try {
    return work();
  } finally {
    inScope = outer;
  }
}

/** A closure may run after the quantifiers around it are finished. It must still not reuse their variables. */
function keepScope<T>(work: (member: Term) => T): (member: Term) => T {
  const captured = inScope;
  return (member) => withScope([...captured, member], () => work(member));
}

/** Takes the first variable that is free, so that two equal quantifiers become the same formula. */
export function withVariable<T>(over: TypedTerm, work: (variable: Term) => T): T {
  const variables = variablesOver.get(over) ?? [];
  variablesOver.set(over, variables);
  let variable = variables.find((each) => !inScope.includes(each));
  if (!variable) variables.push((variable = over.term.anyMember(over.type as 'list' | 'map')));
  const chosen = variable;
  return withScope([chosen], () => work(chosen));
}

function quantify(over: TypedTerm, test: (member: Term) => Formula, count = 1): Formula {
  const instantiate = keepScope(test);
  return withVariable(over, (variable) => {
    const body = test(variable);
    if (body === FALSE) return FALSE;
    const key = `some ${count} ${variable.id} ${body}`;
    return intern(key, () => ({ kind: 'some', range: over.term, variable, body, count, instantiate }));
  });
}

export function overMembers(over: TypedTerm, each: (member: Term) => readonly Segment[], when = TRUE): Segment {
  return { when, over, each: memoize(keepScope(each)) };
}

export function single(value: Cases, when = TRUE): Segment[] {
  return when === FALSE ? [] : [{ when, value }];
}

export function listOf(segments: readonly Segment[]): Shape {
  return { kind: 'list', segments };
}

export function onlyIf(guard: Formula, segments: readonly Segment[]): readonly Segment[] {
  if (guard === TRUE) return segments;
  return segments.map((each) => ({ ...each, when: and(guard, each.when) })).filter(({ when }) => when !== FALSE);
}

/** Gives the items of a shape that is a list. */
export function itemsOf(shape: Shape): readonly Segment[] {
  if (shape.kind === 'list') return shape.segments;
  if (shape.kind === 'term') return [overMembers(shape, (item) => single(read(item)))];
  return shape.kind === 'constant' ? (shape.value as Value[]).flatMap((item) => single(known(item))) : [];
}

/** Joins what `expand` makes of each case into one list. */
export function gather(cases: Cases, expand: (shape: Shape) => readonly Segment[]): Segment[] {
  return cases.flatMap(({ when, shape }) => onlyIf(when, expand(shape)));
}

export function flatMap(segments: readonly Segment[], expand: (item: Cases) => readonly Segment[]): Segment[] {
  return segments.flatMap((segment) =>
    'value' in segment
      ? onlyIf(segment.when, expand(segment.value))
      : overMembers(segment.over, (member) => flatMap(segment.each(member), expand), segment.when),
  );
}

export function some(segments: readonly Segment[], test: (item: Cases) => Formula): Formula {
  return any(
    segments.map((segment) =>
      and(
        segment.when,
        'value' in segment ? test(segment.value) : quantify(segment.over, (member) => some(segment.each(member), test)),
      ),
    ),
  );
}

export function every(segments: readonly Segment[], test: (item: Cases) => Formula): Formula {
  return -some(segments, (item) => -test(item));
}

export function isEmpty(segments: readonly Segment[]): Formula {
  return -some(segments, () => TRUE);
}

/** Counting builds a formula for each smaller number too, so it stops here. */
const MAX_COUNT = 32;

/** Gives undefined where the items cannot be counted, because one member gives several or the number is too large. */
export function atLeast(segments: readonly Segment[], count: number): Formula | undefined {
  if (count < 2) return count < 1 ? TRUE : -isEmpty(segments);
  if (count > MAX_COUNT) return undefined;
  let reached = Array.from({ length: count + 1 }, (_, at) => (at === 0 ? TRUE : FALSE));
  for (const segment of segments) {
    const own = [TRUE, -isEmpty([segment])];
    if ('over' in segment) {
      const yielded = withVariable(segment.over, segment.each);
      if (yielded.length > 1 || yielded.some((each) => 'over' in each)) return undefined;
      const isKept = (member: Term): Formula => -isEmpty(segment.each(member));
      for (let at = 2; at <= count; at++) own.push(and(own[at - 1] as Formula, quantify(segment.over, isKept, at)));
    }
    const before = reached;
    reached = before.map((_, total) => any(own.map((mine, at) => and(mine, before[total - at] ?? FALSE))));
  }
  return reached[count];
}

/**
 * Gives the item at an index, which is absent past the end. It gives undefined where the order of the list is not
 * modelled.
 */
export function itemAt(shape: Shape, index: number): Cases | undefined {
  if (index < 0) return undefined;
  if (shape.kind === 'term') {
    if (shape.term.hints.item) return shape.term.hints.item(index);
    const present = atLeast(itemsOf(shape), index + 1);
    return (present && read(shape.term.item(index, present))) || undefined;
  }
  if (shape.kind === 'list' && !shape.isLiteral) return undefined;
  const segment = itemsOf(shape)[index];
  return segment && 'value' in segment ? segment.value : [{ when: TRUE, shape: { kind: 'absent' } }];
}

/** Gives the list of these values, or the first error among them. */
export function literalList(items: readonly Cases[]): Cases {
  return afterErrors(items, () => [
    { when: TRUE, shape: { kind: 'list', isLiteral: true, segments: items.flatMap((item) => single(valuesIn(item))) } },
  ]);
}

/** Gives the first error among the values, or else `otherwise`. Unlike `bindAll`, it does not multiply their cases. */
export function afterErrors(values: readonly Cases[], otherwise: () => Cases): Cases {
  const errors = values.flatMap((value) => value.filter(({ shape }) => shape.kind === 'error'));
  const from = (at: number): Cases => {
    const error = errors[at];
    return error
      ? choose(
          error.when,
          () => [{ when: TRUE, shape: error.shape }],
          () => from(at + 1),
        )
      : otherwise();
  };
  return from(0);
}

/** Gives a list of the same length, in a form that two ways of counting the same items are likely to share. */
export function tally(segments: readonly Segment[]): Segment[] {
  return flatMap(segments, () => single(NULL)).map((segment) => {
    if ('value' in segment) return segment;
    // A list that is absent, or none of whose items count, adds nothing with or without these conditions.
    const implied = [segment.over.term.is(segment.over.type), -isEmpty([{ ...segment, when: TRUE }])].flatMap(
      conjunctsOf,
    );
    return { ...segment, when: all(conjunctsOf(segment.when).filter((part) => !implied.includes(part))) };
  });
}
