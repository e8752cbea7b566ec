// JSON Patch operations as CEL, each under the condition on which it is made.
import { escapePointerStep } from '../../values/json/pointer.ts';
import { and, choose, FALSE, isFalse, macro, not, TRUE } from '../cel/logic.ts';
import {
  call,
  type Cel,
  concat,
  constantOf,
  contains,
  freeLocals,
  isSame,
  list,
  literal,
  type Local,
  method,
  name,
} from '../cel/tree.ts';
import { asText, type Iteration, typeOf, type TranslatedValue } from '../value/value.ts';

export interface Edit {
  readonly when: Cel;
  /** A list of operations. */
  readonly patches: Cel;
  /** The JSON Pointer that the operations change. It is absent for a loop. */
  readonly path?: Cel | undefined;
  /** This is what an `add` puts there. */
  readonly value?: Cel | undefined;
  /** Whether the edit only creates an absent parent. That must happen once, however many edits need the parent. */
  readonly makesParent?: boolean | undefined;
  /** For an edit that removes or inserts at the index of a loop, this is the list in which the later items shift. */
  readonly shifts?: { readonly list: ResourcePart; readonly index: Local; readonly isRemoval: boolean } | undefined;
}

/** A part of the resource, and the JSON Pointer to it. */
export interface ResourcePart {
  readonly value: TranslatedValue;
  readonly path: Cel;
}

export function operation(op: string, path: Cel, more: Record<string, Cel> = {}): Edit {
  const entries = Object.entries({ op: literal(op), path, ...more }).map(([key, value]) => [name(key), value] as const);
  return { when: TRUE, patches: list([{ op: 'map', type: 'JSONPatch', entries }]), path };
}

export const set = (path: Cel, value: Cel): Edit => ({ ...operation('add', path, { value }), value });
export const remove = ({ value, path }: ResourcePart): Edit => ({ ...operation('remove', path), when: value.present });

export function makeIfAbsent({ value: seen, path }: ResourcePart, empty: [] | Record<string, never>): Edit {
  const value = seen.stored ?? seen;
  // The schemas leave these optional, but the API server refuses a workload without them.
  const isRequired = !isFalse(value.present) && ['PodSpec', 'JobSpec'].includes(value.schema?.title ?? '');
  return { ...set(path, literal(empty)), when: isRequired ? FALSE : not(value.present), makesParent: true };
}

export function onlyIf(test: Cel, edits: readonly Edit[]): Edit[] {
  return edits.map((edit) => ({ ...edit, when: and(test, edit.when) }));
}

export function below(path: Cel, step: TranslatedValue): Cel {
  const known = constantOf(step.get);
  const escaped =
    typeof known === 'string'
      ? literal(escapePointerStep(known))
      : typeOf(step) === 'number'
        ? asText(step)
        : call('jsonpatch.escapeKey', step.get);
  return concat([path, literal('/'), escaped]);
}

/** Joins the edits into one list of operations. Neighbours under the same condition share it. */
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
  const makeSameParent = (one: Edit, other: Edit): boolean =>
    Boolean(one.makesParent && other.makesParent && one.path && other.path && isSame(one.path, other.path)) &&
    isSame(one.when, other.when);
  return edits.filter(
    (edit, at) => !isFalse(edit.when) && !edits.slice(0, at).some((earlier) => makeSameParent(earlier, edit)),
  );
}

export interface LoopStyle {
  readonly isDescending?: boolean | undefined;
  /** Whether each edit gets a loop of its own. The API server needs this, since its CEL cannot flatten a list. */
  readonly isSplit?: boolean | undefined;
}

/** Repeats the edits for each item of a list. Parents that all items share are created once, beforehand. */
export function forEachItem(loop: Iteration, index: Local, given: readonly Edit[], style: LoopStyle = {}): Edit[] {
  const { over, local, where } = loop;
  const isAny = macro(over, 'exists', local, where);
  const varies = (cel: Cel): boolean => freeLocals(cel).some((each) => each === index || each === local);
  const isShared = ({ makesParent, path, when }: Edit): boolean =>
    Boolean(makesParent && path && !varies(path) && !varies(when));
  const edits = needed(given).filter((edit) => !isShared(edit));
  const shared = onlyIf(isAny, needed(given).filter(isShared));

  const shifts = edits.flatMap((edit) => (edit.shifts?.index === index ? edit.shifts : []));
  const [shift] = shifts;
  if (shift?.isRemoval && edits.length === 1)
    return onlyIf(isAny, [set(shift.list.path, macro(over, 'filter', local, not(where)))]);

  // Order matters only where the items write to one place. Going backwards also keeps shifted indexes right.
  const isOwn = ({ path }: Edit): boolean => !path || contains(path, (part) => part === index);
  const isReversed = shifts.length > 0 || (style.isDescending && !edits.every(isOwn));
  const repeat = (test: Cel, patches: Cel): Edit => {
    const single = patches.op === 'list' && patches.operands.length === 1 ? patches.operands[0] : undefined;
    const each: Cel = { op: 'indexed', target: over, index, local, where: and(where, test), body: single ?? patches };
    const ordered = isReversed ? method(each, 'reverse') : each;
    return { when: TRUE, patches: single ? ordered : method(ordered, 'flatten') };
  };
  // Parents are created in loops of their own, since two items may need the same one.
  const isSplit = edits.filter(({ makesParent }) => !makesParent).length <= 1 || (style.isSplit && shifts.length === 0);
  return [
    ...shared,
    ...(isSplit ? edits.map(({ when, patches }) => repeat(when, patches)) : [repeat(TRUE, joinEdits(edits))]),
  ];
}
