import { builtinDiscovery, builtinSchema } from '../../../kube/builtin.ts';
import type { Schema } from '../../../kube/openapi.ts';
import { kindOf, type Resource } from '../../../kube/resource.ts';
import type { MutateForeach } from '../../../policy/types.ts';
import type { SourceLocation } from '../../../runtime/source-location.ts';
import type { Context } from '../variables/context.ts';
import { explained } from '../variables/entries.ts';
import { compileBuilt } from '../variables/template.ts';
import { EvaluationError } from '../../../values/errors.ts';
import { isObject, type Json } from '../../../values/json.ts';
import { applyPatch } from '../../../values/json/patch.ts';
import { isUnchanged } from '../../../values/json/wide-maps.ts';
import { checkExactlyOne } from '../checks.ts';
import { compileLoop } from '../loop.ts';
import { Draft } from './draft.ts';
import { compileJsonPatch, type Locate } from './json-patch.ts';
import { merge } from './merge.ts';
import { buildOverlay, Unmet } from './overlay.ts';
import { Positions } from './positions.ts';

/** Gives the very resource that it was given if it changes nothing. */
export type CompiledMutation = (context: Context, resource: Resource) => Resource;

/** A part of a mutation. `positions` comes from an enclosing loop. */
type Edit = (context: Context, resource: Resource, draft: Draft, positions?: Positions) => Resource;

export type Rebind = (context: Context, resource: Resource) => Context;

const LENIENT = { negativeIndices: true, createParents: true, tolerateMissingOnRemove: true };

/** `rebind` makes a context's variables show the resource as one loop has left it, for the next. */
export function compileMutation(spec: MutateForeach, location: SourceLocation, rebind: Rebind): CompiledMutation {
  const edit = compileEdit(spec, location, rebind, 0);
  return (context, original) => {
    const draft = new Draft();
    const resource = edit(context, original, draft);
    draft.finish();
    return isUnchanged(resource, original) ? original : resource;
  };
}

function compileEdit(spec: MutateForeach, location: SourceLocation, rebind: Rebind, depth: number): Edit {
  checkExactlyOne(spec, ['patchStrategicMerge', 'patchesJson6902', 'foreach'], location);
  if (spec.patchStrategicMerge !== undefined)
    return compileMerge(spec.patchStrategicMerge, location.at('patchStrategicMerge'));
  if (spec.patchesJson6902) return compilePatches(spec.patchesJson6902, location.at('patchesJson6902'));
  const loops = (spec.foreach ?? []).map((each, index) =>
    compileItems(each, location.at('foreach', index), rebind, depth),
  );
  if (loops.length === 1) return loops[0] as Edit;
  return (context, original, draft, positions) => {
    let resource = original;
    // The next loop reads the resource through its variables, so it must not change in place any more.
    draft.finish();
    for (const loop of loops) {
      const before = resource;
      resource = loop(resource === original ? context : rebind(context, resource), resource, draft, positions);
      draft.finish();
      if (isUnchanged(resource, before)) resource = before;
    }
    return resource;
  };
}

function compileItems(spec: MutateForeach, location: SourceLocation, rebind: Rebind, depth: number): Edit {
  const loop = compileLoop(spec, location, depth, 'error');
  const edit = compileEdit(spec, location, rebind, depth + 1);
  // A merge puts new items at the front, so going backwards leaves them in the order of the loop's list.
  const isDescending = spec.order ? spec.order === 'Descending' : spec.patchStrategicMerge !== undefined;
  return (context, original, draft, positions = new Positions(original)) => {
    const items = loop.items(context);
    let resource = original;
    for (let turn = 0; turn < items.length; turn++) {
      const index = isDescending ? items.length - 1 - turn : turn;
      const item = items[index] as Json;
      if (item === null) continue;
      const inner = loop.enter(context, item, index);
      if (explained('failed to evaluate preconditions', () => loop.check(inner))) continue;
      resource = edit(inner, resource, draft, positions);
    }
    return resource;
  };
}

function compileMerge(pattern: Json, location: SourceLocation): Edit {
  const { constant, render } = compileBuilt(pattern, location, buildOverlay);
  return (context, resource, draft) => {
    const overlay = render ? explained('variable substitution failed', () => render(context)) : constant;
    const patch = overlay(resource);
    const held = !(patch instanceof Unmet);
    context.scope.trace?.push({ step: 'pattern', path: location.path, held, text: 'the conditions of the patch' });
    if (patch === undefined || patch instanceof Unmet) return resource;
    return asResource(merge(resource, patch, mergeSchema(resource), draft));
  };
}

/** A version that is no longer served merges its lists as the current one does, or a patch would replace them. */
function mergeSchema(resource: Resource): Schema | undefined {
  const type = kindOf(resource);
  return (
    builtinSchema(type) ?? builtinSchema(builtinDiscovery().findKind({ group: type.group, kind: type.kind }) ?? type)
  );
}

function compilePatches(text: string, location: SourceLocation): Edit {
  const render = compileJsonPatch(text, location);
  return (context, resource, draft, positions) => {
    const locate: Locate = (pointer, visited, isInsertion) =>
      positions ? positions.find(resource, pointer, visited, isInsertion) : visited.index;
    const operations = explained('variable substitution failed', () => render(context, locate));
    const options = { drafts: draft.copies, observe: positions?.record.bind(positions), ...LENIENT };
    return asResource(explained('failed to patch resource', () => applyPatch(resource, operations, options)));
  };
}

function asResource(value: Json | undefined): Resource {
  if (!isObject(value)) throw new EvaluationError('the patch leaves no resource');
  return value;
}
