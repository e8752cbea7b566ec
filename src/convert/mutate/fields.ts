import type { JsonObject } from '../../values/json.ts';
import { choose } from '../cel/logic.ts';
import { Printer } from '../cel/print.ts';
import { type Cel, literal, reads } from '../cel/tree.ts';
import { present } from '../manifest.ts';
import { refuse } from '../refusal.ts';
import { type Edit, joinEdits } from './edits.ts';

const LOOKUPS = ['resource', 'image', 'http', 'globalContext'];

/**
 * The variables and mutations of a MutatingPolicy. Kyverno 1.17 gives only the variables lookups, and only the
 * mutations the request. Thyra works a variable out only once, however many mutations there are.
 */
export function mutationFields(steps: readonly Edit[][], guard: Cel): JsonObject {
  const printer = new Printer(
    (variable) => steps.length > 1 || reads(variable, 'request') || reads(variable, 'namespaceObject'),
    LOOKUPS,
  );
  const mutations = steps.map((edits) => {
    const patches = choose(guard, joinEdits(edits), literal([]));
    if (patches.op === 'literal') refuse('a mutation that never changes anything');
    return { patchType: 'JSONPatch', jsonPatch: { expression: printer.print(patches) } };
  });
  return present({ variables: printer.variables, mutations });
}
