// The `variables` and `mutations` of a MutatingPolicy or a MutatingAdmissionPolicy.
import { podTemplatePath } from '../../kube/pod-controllers.ts';
import type { JsonObject } from '../../values/json.ts';
import { choose, isFalse, TRUE } from '../cel/logic.ts';
import { CelPrinter } from '../cel/print.ts';
import { type Cel, childrenOf, constantOf, literal, named, reads } from '../cel/tree.ts';
import { withoutUnset } from '../manifest.ts';
import { refuse } from '../refusal.ts';
import type { Environment } from '../rule/environment.ts';
import { byTemplate } from '../rule/request.ts';
import { type ConfigurationPart, spellPart } from './configuration.ts';
import { joinEdits } from './edits.ts';
import type { Patch } from './patch.ts';

const LOOKUPS = ['resource', 'image', 'http', 'globalContext'];
const NO_CHANGE: Cel = { op: 'map', type: 'Object', entries: [] };

export interface MutationEntry {
  readonly patchType: 'ApplyConfiguration' | 'JSONPatch';
  readonly expression: Cel;
}

/** Returns nothing for a patch that never changes anything. */
export function mutationOf({ when, edits, configuration }: Patch, env: Environment): MutationEntry[] {
  const patches = choose(when, joinEdits(edits), literal([]));
  if (patches.op === 'literal' || isFalse(when)) return [];
  if (!configuration || mayRefuseConfiguration(env)) return [{ patchType: 'JSONPatch', expression: patches }];
  const object = env.autogen ? forEachKind(configuration, env) : spellPart(configuration, 'Object');
  return [{ patchType: 'ApplyConfiguration', expression: choose(when, object, NO_CHANGE) }];
}

/**
 * A container may repeat an environment variable or a port. Kubernetes 1.34 then refuses every apply configuration for
 * the resource that holds it, whatever the configuration changes, and so denies the request.
 */
export function mayRefuseConfiguration({ target, matched }: Environment): boolean {
  return (
    target === 'native' && matched.some(({ kind }) => podTemplatePath(kind) || ['*', 'PodTemplate'].includes(kind))
  );
}

/** The name of a struct's type says where it stands, so each place of a Pod template needs a copy of the change. */
function forEachKind(pod: ConfigurationPart, env: Environment): Cel {
  const shared = withNamedValues(pod, 'value');
  return byTemplate(env, (path) => {
    const nested = path.reduceRight<ConfigurationPart>(
      (part, key) => ({ form: 'fields', isStruct: true, members: [{ key: literal(key), when: TRUE, part }] }),
      shared,
    );
    return spellPart(nested, 'Object');
  });
}

/** Moves what is worked out from the request into variables, so that the copies share it. */
function withNamedValues(part: ConfigurationPart, hint: string): ConfigurationPart {
  if (part.form === 'value') return part.value.op === 'literal' ? part : { ...part, value: named(hint, part.value) };
  if (part.form !== 'fields') return part;
  const members = part.members.map((member) => {
    const key = constantOf(member.key);
    return { ...member, part: withNamedValues(member.part, typeof key === 'string' ? key.replace(/.*\//, '') : hint) };
  });
  return { ...part, members };
}

export function mutationFields(mutations: readonly MutationEntry[], { target, inTarget }: Environment): JsonObject {
  if (mutations.length === 0) refuse('a mutation that never changes anything');
  // Kyverno 1.17 lets only variables look things up, and only mutations read the request. Targets need 1.19.
  const printer =
    target === 'native' || inTarget
      ? new CelPrinter()
      : new CelPrinter((variable) => reads(variable, 'request') || reads(variable, 'namespaceObject'), LOOKUPS);
  const written = mutations.map(({ patchType, expression }) => {
    // A variable may be worked out only once, so each mutation gets its own for what it reads of the object.
    printer.retire(readsMutable);
    const body = { expression: printer.print(expression) };
    return { patchType, [patchType === 'JSONPatch' ? 'jsonPatch' : 'applyConfiguration']: body };
  });
  return withoutUnset({ variables: printer.variables, mutations: written });
}

function readsMutable(cel: Cel): boolean {
  if (cel.op === 'name') return cel.text === 'object';
  return (
    !(cel.op === 'select' && cel.target.op === 'name' && constantOf(cel.key) === 'kind') &&
    childrenOf(cel).some(readsMutable)
  );
}
