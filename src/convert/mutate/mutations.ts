// The `variables` and `mutations` of a MutatingPolicy or a MutatingAdmissionPolicy.
import type { JsonObject } from '../../values/json.ts';
import { choose, isFalse, TRUE } from '../cel/logic.ts';
import { Printer } from '../cel/print.ts';
import { type Cel, childrenOf, constantOf, literal, named, reads } from '../cel/tree.ts';
import { present } from '../manifest.ts';
import { refuse } from '../refusal.ts';
import type { Environment } from '../rule/environment.ts';
import { byTemplate } from '../rule/request.ts';
import { type Part, spellPart } from './configuration.ts';
import { joinEdits } from './edits.ts';
import type { Patch } from './patch.ts';

const LOOKUPS = ['resource', 'image', 'http', 'globalContext'];
const NO_CHANGE: Cel = { op: 'map', type: 'Object', entries: [] };

export interface Mutation {
  readonly patchType: 'ApplyConfiguration' | 'JSONPatch';
  readonly expression: Cel;
}

/** Returns nothing for a patch that never changes anything. */
export function mutationOf({ when, edits, configuration }: Patch, env: Environment): Mutation[] {
  const patches = choose(when, joinEdits(edits), literal([]));
  if (patches.op === 'literal' || isFalse(when)) return [];
  if (!configuration) return [{ patchType: 'JSONPatch', expression: patches }];
  const object = env.autogen ? forEachKind(configuration, env) : spellPart(configuration, 'Object');
  return [{ patchType: 'ApplyConfiguration', expression: choose(when, object, NO_CHANGE) }];
}

/** Writes the change to a Pod once, as variables, and puts it where the kind of the request keeps its Pod. */
function forEachKind(pod: Part, env: Environment): Cel {
  if (pod.form !== 'fields') return spellPart(pod, 'Object');
  const members = pod.members.map((member) => {
    const value = named(`${String(constantOf(member.key))} patch`, spellPart(member.part));
    return { ...member, part: { form: 'value', value } as const };
  });
  return byTemplate(env, (path) => {
    const nested = path.reduceRight<Part>(
      (part, key, at) => ({ form: 'fields', isStruct: at === 0, members: [{ key: literal(key), when: TRUE, part }] }),
      { ...pod, members },
    );
    return spellPart(nested, 'Object');
  });
}

export function mutationFields(mutations: readonly Mutation[], { target, inTarget }: Environment): JsonObject {
  if (mutations.length === 0) refuse('a mutation that never changes anything');
  // Kyverno 1.17 lets only variables look things up, and only mutations read the request. Targets need 1.19.
  const printer =
    target === 'native' || inTarget
      ? new Printer()
      : new Printer((variable) => reads(variable, 'request') || reads(variable, 'namespaceObject'), LOOKUPS);
  const written = mutations.map(({ patchType, expression }) => {
    // A variable may be worked out only once, so each mutation gets its own for what it reads of the object.
    printer.retire(readsMutable);
    const body = { expression: printer.print(expression) };
    return { patchType, [patchType === 'JSONPatch' ? 'jsonPatch' : 'applyConfiguration']: body };
  });
  return present({ variables: printer.variables, mutations: written });
}

function readsMutable(cel: Cel): boolean {
  if (cel.op === 'name') return cel.text === 'object';
  return (
    !(cel.op === 'select' && cel.target.op === 'name' && constantOf(cel.key) === 'kind') &&
    childrenOf(cel).some(readsMutable)
  );
}
