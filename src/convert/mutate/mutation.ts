import type { MutateForeach } from '../../policy/types.ts';
import { isObject, type Json, type JsonPath } from '../../values/json.ts';
import { and } from '../cel/logic.ts';
import { contains, isSame, local } from '../cel/tree.ts';
import { at, refuse } from '../refusal.ts';
import type { Environment } from '../rule/environment.ts';
import { enterLoop, listOfLoop } from '../rule/loop.ts';
import { withReferences } from '../validate/checks.ts';
import { itemsOf } from '../value/sequence.ts';
import { computed, INTEGER, orElse } from '../value/value.ts';
import { type Edit, forEachItem, type Spot } from './edits.ts';
import { translateJsonPatch } from './json-patch.ts';
import { namesElement, type Place, translateMerge } from './merge.ts';

/** One list of edits for each step that sees what the step before has done. */
export function translateMutation(
  spec: MutateForeach,
  root: Spot,
  path: JsonPath,
  env: Environment,
  depth = 0,
): Edit[][] {
  if (spec.patchStrategicMerge !== undefined) {
    return [
      translateMerge(root, withReferences(spec.patchStrategicMerge), { path: [...path, 'patchStrategicMerge'], env }),
    ];
  }
  const { patchesJson6902 } = spec;
  if (patchesJson6902) return [at([...path, 'patchesJson6902'], () => translateJsonPatch(root, patchesJson6902, env))];
  return (spec.foreach ?? []).map((each, index) =>
    at([...path, 'foreach', index], () => translateItems(each, root, [...path, 'foreach', index], env, depth)),
  );
}

function translateItems(spec: MutateForeach, root: Spot, path: JsonPath, outer: Environment, depth: number): Edit[] {
  const list = listOfLoop(spec, path, outer);
  const pattern = spec.patchStrategicMerge;
  if (pattern !== undefined && patchesElement(pattern)) {
    if (spec.order === 'Ascending') refuse('an ascending loop that patches its own list, which reverses that list');
    const walked = itemsOf(list);
    const asElement: Place['asElement'] = (patched, item, isAnchored) => {
      const own = orElse(patched, []).get;
      const [loop] = walked.loops;
      const isWalked =
        loop &&
        isPlainWalk(walked) &&
        (isSame(loop.over, own) || (isAnchored && contains(loop.over, (part) => isSame(part, own))));
      if (!isWalked) refuse('a loop that patches another list than the one it walks');
      const { items, env } = enterLoop(spec, { ...walked, item }, path, outer, depth);
      return { env, holds: and(...items.loops.map(({ where }) => where)) };
    };
    return translateMerge(root, withReferences(pattern), {
      path: [...path, 'patchStrategicMerge'],
      env: outer,
      asElement,
    });
  }
  if (pattern !== undefined && holdsListOfMaps(pattern)) refuse('a loop that merges items into a list');
  const target = orElse(list, []).get;
  const { item, loops } = itemsOf(list);
  const [each, index] = [local(loops.at(-1)?.local.hint ?? 'item'), local(depth === 0 ? 'i' : 'j')];
  const all = {
    loops: [{ local: each, over: target, where: and() }],
    item: { ...computed(each, item.schema), shapes: item.shapes },
  };
  const { items, env } = enterLoop(spec, all, path, outer, depth, computed(index, INTEGER));
  const isDescending = spec.order ? spec.order === 'Descending' : pattern !== undefined;
  return forEachItem(items, target, index, translateMutation(spec, root, path, env, depth + 1).flat(), isDescending);
}

function isPlainWalk({ loops, item }: ReturnType<typeof itemsOf>): boolean {
  return loops.length === 1 && loops[0]?.where.op === 'literal' && item.get === loops[0].local;
}

/** Whether all that the pattern does is to patch the item that has the element's name. */
function patchesElement(pattern: Json): boolean {
  const parts = typeof pattern === 'object' && pattern !== null ? Object.values(pattern) : [];
  const [only] = parts;
  if (only === undefined || parts.length > 1) return false;
  return Array.isArray(pattern) ? namesElement(only) : patchesElement(only);
}

function holdsListOfMaps(pattern: Json): boolean {
  return Array.isArray(pattern)
    ? pattern.some(isObject)
    : isObject(pattern) && Object.values(pattern).some(holdsListOfMaps);
}
