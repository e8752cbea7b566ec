import { toJson, type Value } from '../../../cel/index.ts';
import { builtinSchema } from '../../../kube/builtin.ts';
import { withObjectFields } from '../../../kube/crd.ts';
import type { Schema } from '../../../kube/openapi.ts';
import { kindOf, type Resource } from '../../../kube/resource.ts';
import type { Mutation } from '../../../policy/types.ts';
import type { Scope } from '../../../runtime/rule.ts';
import type { SourceLocation } from '../../../runtime/source-location.ts';
import { EvaluationError } from '../../../values/errors.ts';
import { isObject, type Json } from '../../../values/json.ts';
import { applyPatch, PatchTestFailure, toPatchOperations } from '../../../values/json/patch.ts';
import type { Expressions } from '../expressions.ts';
import { explained } from '../faults.ts';
import type { PolicyActivation } from '../run.ts';
import { applyConfiguration, type MergeOptions } from './apply-configuration.ts';

/** Gives the run's `object` as one mutation leaves it. */
export type Mutator = (run: PolicyActivation) => Resource;

/** A JSON Patch was computed, and does not fit the object. */
export class PatchMismatch extends EvaluationError {}

/** `location` is that of the list. */
export function compileMutations(
  expressions: Expressions,
  mutations: readonly Mutation[] | undefined,
  location: SourceLocation,
  options: MergeOptions = { replacesAtomic: false, keepsOrder: false },
): Mutator[] {
  return (mutations ?? []).flatMap(({ patchType, jsonPatch, applyConfiguration: configuration }, index): Mutator[] => {
    if (patchType === 'JSONPatch' && jsonPatch?.expression) {
      const at = location.at(index, 'jsonPatch', 'expression');
      at.reads.jsonPatch = true;
      const evaluate = expressions.compile(jsonPatch.expression, at, { expect: ['list', 'dyn'] });
      return [(run) => patchWith(evaluate(run), run.host.object as Json) as Resource];
    }
    if (patchType === 'ApplyConfiguration' && configuration?.expression) {
      const at = location.at(index, 'applyConfiguration', 'expression');
      const evaluate = expressions.compile(configuration.expression, at, { expect: ['Object', 'dyn'] });
      return [(run) => mergeWith(evaluate(run), run, options) as Resource];
    }
    location
      .at(index, 'patchType')
      .error('patchType must be ApplyConfiguration with an applyConfiguration, or JSONPatch with a jsonPatch');
    return [];
  });
}

function patchWith(value: Value, object: Json): Json {
  const operations = explained('JSON Patch', () => toPatchOperations(toJson(value)));
  try {
    return applyPatch(object, operations, { negativeIndices: true, replaceMissingKey: true });
  } catch (error) {
    if (error instanceof PatchTestFailure) return object;
    throw error instanceof EvaluationError ? new PatchMismatch(`JSON Patch: ${error.message}`) : error;
  }
}

function mergeWith(value: Value, { host: { object, scope } }: PolicyActivation, options: MergeOptions): Json {
  const patch = toJson(value);
  if (!isObject(patch)) throw new EvaluationError('an ApplyConfiguration must evaluate to an Object');
  return explained('error applying patch', () => {
    if (scope.payload !== undefined)
      return applyConfiguration(object as Json, patch, undefined, { ...options, replacesAtomic: true });
    const { apiVersion: _apiVersion, kind: _kind, ...fields } = patch;
    return applyConfiguration(object as Json, fields, schemaOf(object as Resource, scope), options);
  });
}

function schemaOf(resource: Resource, scope: Scope): Schema | undefined {
  const kind = kindOf(resource);
  const builtin = builtinSchema(kind);
  if (builtin) return builtin;
  const key = `schema ${resource.apiVersion} ${resource.kind}`;
  const custom = scope.lookups.get(key, () => scope.ports.customSchema(kind)) as Schema | undefined;
  return withObjectFields(custom ?? { additionalProperties: true });
}
