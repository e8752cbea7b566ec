// The body of a mutate rule, as the patches that it applies in turn.
import { fieldSchema, type Schema } from '../../kube/openapi.ts';
import type { MutateForeach } from '../../policy/types.ts';
import { holdsAnchor, isCondition } from '../../rules/classic/mutate/overlay.ts';
import { parseAnchor } from '../../rules/classic/pattern/anchor.ts';
import { hasVariables } from '../../rules/classic/variables/syntax.ts';
import { isObject, type Json, type JsonPath } from '../../values/json.ts';
import { and, binary, isTrue, macro, TRUE } from '../cel/logic.ts';
import { type Cel, isSame, local, method, termsOf } from '../cel/tree.ts';
import { at, attempt, refuse } from '../refusal.ts';
import { type Environment, withName } from '../rule/environment.ts';
import { enterLoop, listOfLoop } from '../rule/loop.ts';
import { withReferences } from '../validate/checks.ts';
import { collect, itemAt, itemsOf, withoutAbsent, some, where } from '../value/sequence.ts';
import {
  computed,
  field,
  INTEGER,
  type Iteration,
  orElse,
  type Sequence,
  asPresent,
  type TranslatedValue,
} from '../value/value.ts';
import { isMergeable } from './configuration.ts';
import { type Edit, forEachItem, onlyIf, type ResourcePart } from './edits.ts';
import { translateJsonPatch } from './json-patch.ts';
import { addressOf, translateMerge } from './merge.ts';
import type { Patch, PatchPlace } from './patch.ts';

export function translateMutation(
  spec: MutateForeach,
  root: ResourcePart,
  path: JsonPath,
  env: Environment,
  depth = 0,
): Patch[] {
  const { patchStrategicMerge: pattern, patchesJson6902: text } = spec;
  if (pattern !== undefined)
    return [mergeInSteps(root, withReferences(pattern), { path: [...path, 'patchStrategicMerge'], env })];
  if (text) return [at([...path, 'patchesJson6902'], () => translateJsonPatch(root, text, env))];
  return (spec.foreach ?? []).map((each, index) => {
    const place = [...path, 'foreach', index];
    return at(place, () => translateLoop({ spec: each, path: place, outer: env, depth }, root));
  });
}

/** Joins the patches into one, for when all of them must read the resource as it was before the first. */
export function asOnePatch(patches: readonly Patch[]): Patch {
  const [only] = patches;
  if (only && patches.length === 1) return only;
  return { when: TRUE, edits: patches.flatMap(({ when, edits }) => onlyIf(when, edits)) };
}

/** An unconditional patch that also writes atomic fields becomes an apply configuration and a short JSON Patch. */
function mergeInSteps(root: ResourcePart, pattern: Json, place: PatchPlace): Patch {
  const whole = translateMerge(root, pattern, place);
  const isConditional = (key: string, value: Json): boolean =>
    holdsAnchor({ [key]: null }, () => true) && !(key === '(name)' && (value === '*' || value === '?*'));
  if (whole.configuration || someField(pattern, isConditional) || hasVariables(JSON.stringify(pattern))) return whole;
  const [mergeable, atomic] = [true, false].map((wanted) => {
    const part = keepBranches(pattern, root.value.schema, (value, schema) => {
      const isCollection = typeof value === 'object' && value !== null;
      if (isCollection && isMergeable(schema) && (isObject(value) || someField(value, (key) => key === '(name)')))
        return undefined;
      return (!isCollection && value !== null) === wanted;
    });
    return part === undefined ? undefined : translateMerge(root, part, place);
  });
  return mergeable?.configuration && atomic ? { ...whole, steps: [mergeable, atomic] } : whole;
}

function someField(pattern: Json, test: (key: string, value: Json) => boolean): boolean {
  if (typeof pattern !== 'object' || pattern === null) return false;
  return Object.entries(pattern).some(([key, value]) => test(key, value) || someField(value, test));
}

/**
 * Gives the pattern with only some of its branches, and with the conditions on the way to them. `decide` keeps or drops
 * a branch whole, or returns undefined to have it looked into.
 */
function keepBranches(
  pattern: Json,
  schema: Schema | undefined,
  decide: (value: Json, schema: Schema | undefined) => boolean | undefined,
): Json | undefined {
  const decided = decide(pattern, schema);
  if (decided !== undefined || typeof pattern !== 'object' || pattern === null) return decided ? pattern : undefined;
  if (Array.isArray(pattern)) {
    const items = pattern.flatMap((item) => keepBranches(item, schema?.items, decide) ?? []);
    return items.length > 0 ? items : undefined;
  }
  const isGuard = (key: string): boolean => holdsAnchor({ [key]: null }, isCondition);
  const kept = Object.entries(pattern).flatMap(([key, value]): [string, Json][] => {
    const inner = isGuard(key) ? value : keepBranches(value, fieldSchema(schema, parseAnchor(key)?.key ?? key), decide);
    return inner === undefined ? [] : [[key, inner]];
  });
  return kept.every(([key]) => isGuard(key)) ? undefined : Object.fromEntries(kept);
}

/** A `foreach` entry, and where it stands. */
interface Foreach {
  readonly spec: MutateForeach;
  readonly path: JsonPath;
  readonly outer: Environment;
  readonly depth: number;
}

function translateLoop(foreach: Foreach, root: ResourcePart): Patch {
  const { spec, path, depth } = foreach;
  if (spec.patchStrategicMerge === undefined) {
    const edits = repeat(foreach, (env) => asOnePatch(translateMutation(spec, root, path, env, depth + 1)));
    return { when: TRUE, edits };
  }
  const pattern = withReferences(spec.patchStrategicMerge);
  const whole = attempt(() => mergeOnce(foreach, root, pattern));
  if (whole) return whole;
  // The items that belong to the elements are changed in one pass, and the rest of the patch once for each element.
  const [addressed, rest] = [true, false].map((wanted) =>
    keepBranches(pattern, undefined, (value) => {
      const isAddressed =
        addressOf(value)?.isAnchored || (addressOf(value) && isOwnList(foreach, root, pattern, value));
      if (isAddressed || !someField(value, (_, inner) => Boolean(addressOf(inner))))
        return Boolean(isAddressed) === wanted;
      return addressOf(value) ? !wanted : undefined;
    }),
  );
  if (addressed !== undefined && rest !== undefined && holdsAnchor(rest, isCondition))
    refuse('conditions in a loop that patches both the items of its elements and other fields');
  const place = [...path, 'patchStrategicMerge'];
  return asOnePatch([
    ...(addressed === undefined ? [] : [mergeOnce(foreach, root, addressed)]),
    ...(rest === undefined
      ? []
      : [
          {
            when: TRUE,
            edits: repeat(foreach, (env) => translateMerge(root, rest, { path: place, env, isRepeated: true })),
          },
        ]),
  ]);
}

/** Whether `item`, which names the element without an anchor, is in the very list that the loop walks. */
function isOwnList(foreach: Foreach, root: ResourcePart, pattern: Json, item: Json): boolean {
  const alone = keepBranches(pattern, undefined, (value) => (value === item ? true : undefined));
  return alone !== undefined && attempt(() => mergeOnce(foreach, root, alone)) !== undefined;
}

/** Merges a patch in one pass, if it reads the element only within list items that the element picks. */
function mergeOnce(foreach: Foreach, root: ResourcePart, pattern: Json): Patch {
  const { spec, path, outer, depth } = foreach;
  const elements = (): Sequence => itemsOf(listOfLoop(spec, path, outer));
  const enter = (all: Sequence): ReturnType<typeof enterLoop> => enterLoop(spec, all, path, outer, depth);
  const asElement = (item: TranslatedValue): { env: Environment; holds: Cel } => {
    const { items, env } = enter({ loops: [{ local: local('element'), over: item.get, where: TRUE }], item });
    return { env, holds: and(...items.loops.map((loop) => loop.where)) };
  };
  const elementFor: PatchPlace['elementFor'] = (list, item, { field: key, isAnchored }) => {
    const walked = plainLoopOf(elements());
    const own = orElse(list, []).get;
    // No two containers of a Pod share a name, so an item is its own element in a loop over several of the lists.
    const lists = walked && isTrue(walked.where) ? listsIn(walked.over) : [];
    if (key === 'name' && lists.some((each) => isSame(each, own)) && (isAnchored || lists.length === 1))
      return asElement(item);
    if (!isAnchored && !(walked && isSame(walked.over, own))) refuse('a loop that adds an item for each element');
    const { items } = enter(elements());
    const found = where(items, binary(field(items.item, key).get, '==', field(item, key).get));
    // If several elements pick one item, the last to be applied wins.
    const element = asPresent(itemAt(collect(found), spec.order === 'Ascending' ? -1 : 0));
    return {
      env: asElement(element).env,
      holds: and(
        field(item, key).present,
        some(found, () => TRUE),
      ),
    };
  };
  const varying = ['element', 'elementIndex', `element${depth}`, `elementIndex${depth}`];
  const env = [...varying, ...(spec.context ?? []).map(({ name }) => name)].reduce(
    (inner, name) => withName(inner, name, () => refuse(`${name} outside the item that the element picks`)),
    outer,
  );
  const patch = translateMerge(root, pattern, { path: [...path, 'patchStrategicMerge'], env, elementFor });
  const others = keepBranches(pattern, undefined, (value) =>
    addressOf(value) ? false : typeof value === 'object' && value !== null ? undefined : true,
  );
  // The rest of the patch does not depend on the element, but is merged only if the loop runs at least once.
  const hasElement = others === undefined ? TRUE : some(enter(elements()).items, () => TRUE);
  return { ...patch, when: and(hasElement, patch.when) };
}

/** Gives the loop of a sequence that yields the very items of one list, perhaps filtered. */
function plainLoopOf(sequence: Sequence): Iteration | undefined {
  const { loops, item } = withoutAbsent(sequence);
  return loops.length === 1 && item.get === loops[0]?.local ? loops[0] : undefined;
}

function listsIn(joined: Cel): Cel[] {
  return termsOf(joined.op === 'variable' && joined.hint === 'containers' ? joined.definition : joined);
}

function repeat({ spec, path, outer, depth }: Foreach, translate: (env: Environment) => Patch): Edit[] {
  const list = listOfLoop(spec, path, outer);
  const elements = itemsOf(list);
  const each = local(elements.loops.at(-1)?.local.hint ?? 'item');
  const plain = plainLoopOf(elements);
  const loop = plain ?? { local: each, over: orElse(list, []).get, where: TRUE };
  const item = plain ? elements.item : { ...computed(each, elements.item.schema), shapes: elements.item.shapes };
  const index = local(depth === 0 ? 'i' : 'j');
  // `elementIndex` counts only the items that a filter keeps, while `index` is the place in the whole list.
  const counted = isTrue(loop.where)
    ? index
    : method(macro(loop.over, 'filter', loop.local, loop.where), 'indexOf', loop.local);
  const position = { ...computed(counted, INTEGER), visited: { list: loop.over, index, element: item } };
  const { items, env } = enterLoop(spec, { loops: [loop], item }, path, outer, depth, position);
  const { when, edits } = translate(env);
  const isMerge = spec.patchStrategicMerge !== undefined;
  return forEachItem(items.loops[0] ?? loop, index, onlyIf(when, edits), {
    isDescending: spec.order ? spec.order === 'Descending' : isMerge,
    isSplit: isMerge || outer.target === 'native',
  });
}
