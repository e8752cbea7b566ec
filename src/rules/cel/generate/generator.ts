import { Handle, type Library, type Value } from '../../../cel/index.ts';
import { inBothSpellings } from '../libraries/calls.ts';
import type { PolicyActivation } from '../run.ts';

const CONTEXT = 'generator.Context';
const RESOURCES = 'list(map(string, dyn))';
const constants = { generator: new Handle(CONTEXT, undefined) };

/** Nothing is written here: the rule's outcome lists what was asked for. */
function apply({ host }: PolicyActivation, namespace: string, values: readonly Value[]): boolean {
  for (const value of values) host.generation?.wanted.push({ namespace, value });
  return true;
}

export const clusterGeneratorLibrary: Library = {
  constants,
  hostFunctions: inBothSpellings(CONTEXT, {
    [`Apply(string, ${RESOURCES}): bool`]: (run: PolicyActivation, _self: Value, namespace: string, values: Value[]) =>
      apply(run, namespace, values),
  }),
};

export const namespacedGeneratorLibrary: Library = {
  constants,
  hostFunctions: inBothSpellings(CONTEXT, {
    [`Apply(${RESOURCES}): bool`]: (run: PolicyActivation, _self: Value, values: Value[]) => apply(run, '', values),
  }),
};
