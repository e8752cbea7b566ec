// Lists of JSON Patch operations, each under a condition.
import { escapePointerStep } from '../../values/json/pointer.ts';
import { and, choose, isFalse, not, TRUE } from '../cel/logic.ts';
import {
  call,
  type Cel,
  concat,
  constantOf,
  freeLocals,
  isSame,
  list,
  literal,
  type Local,
  method,
  name,
} from '../cel/tree.ts';
import { some } from '../value/sequence.ts';
import { asText, type Sequence, typeOf, type Value } from '../value/value.ts';

export interface Edit {
  readonly when: Cel;
  /** A list of operations. */
  readonly patches: Cel;
  /** For an edit that only makes an absent parent, its path. It must happen once, however many need it. */
  readonly makes?: Cel | undefined;
}

/** A part of the resource, and the JSON Pointer to it. */
export interface Spot {
  readonly value: Value;
  readonly path: Cel;
}

export function operation(op: string, path: Cel, more: Record<string, Cel> = {}): Edit {
  const entries = Object.entries({ op: literal(op), path, ...more }).map(([key, value]) => [name(key), value] as const);
  return { when: TRUE, patches: list([{ op: 'map', type: 'JSONPatch', entries }]) };
}

export const set = (path: Cel, value: Cel): Edit => operation('add', path, { value });
export const remove = ({ value, path }: Spot): Edit => ({ ...operation('remove', path), when: value.present });

export function makeIfAbsent({ value, path }: Spot, empty: [] | Record<string, never>): Edit {
  return { ...set(path, literal(empty)), when: not(value.present), makes: path };
}

export function onlyIf(test: Cel, edits: readonly Edit[]): Edit[] {
  return edits.map((edit) => ({ ...edit, when: and(test, edit.when) }));
}

export function below(path: Cel, step: Value): Cel {
  const known = constantOf(step.get);
  const escaped =
    typeof known === 'string'
      ? literal(escapePointerStep(known))
      : typeOf(step) === 'number'
        ? asText(step)
        : call('jsonpatch.escapeKey', step.get);
  return concat([path, literal('/'), escaped]);
}

/** Neighbours under one condition share it. */
export function joinEdits(edits: readonly Edit[]): Cel {
  const groups: Edit[] = [];
  for (const edit of needed(edits)) {
    const last = groups.at(-1);
    if (last && isSame(last.when, edit.when))
      groups.splice(-1, 1, { when: last.when, patches: concat([last.patches, edit.patches], []) });
    else groups.push(edit);
  }
  return concat(
    groups.map(({ when, patches }) => choose(when, patches, literal([]))),
    [],
  );
}

function needed(edits: readonly Edit[]): Edit[] {
  const repeats = ({ makes, when }: Edit, at: number): boolean =>
    makes !== undefined &&
    edits.slice(0, at).some((earlier) => earlier.makes && isSame(earlier.makes, makes) && isSame(earlier.when, when));
  return edits.filter((edit, at) => !isFalse(edit.when) && !repeats(edit, at));
}

/** The edits for each item of a list. Parents that all items share are made once, before. */
export function forEachItem(
  items: Sequence,
  target: Cel,
  index: Local,
  edits: readonly Edit[],
  isDescending = false,
): Edit[] {
  const [loop] = items.loops;
  if (!loop) return [];
  const isShared = ({ makes, when }: Edit): boolean =>
    makes !== undefined && ![makes, when].flatMap(freeLocals).some((each) => each === index || each === loop.local);
  const body = joinEdits(edits.filter((edit) => !isShared(edit)));
  const shared = onlyIf(
    some(items, () => TRUE),
    edits.filter(isShared),
  );
  if (body.op === 'literal') return shared;
  const [only, ...others] = body.op === 'list' ? body.operands : [];
  const single = others.length === 0 ? only : undefined;
  const each: Cel = { op: 'indexed', target, index, local: loop.local, where: loop.where, body: single ?? body };
  const ordered = isDescending ? method(each, 'reverse') : each;
  return [...shared, { when: TRUE, patches: single ? ordered : method(ordered, 'flatten') }];
}
