import { nodesOf, parseIfValid } from '../../../cel/index.ts';
import type { MutatingPolicy } from '../../../policy/types.ts';

type Spec = MutatingPolicy['spec'];

const POD_PATH = /\b(object|oldObject|Object)\.(spec|metadata\.labels|metadata\.annotations)/g;

/** As in Kyverno, conditions and apply configurations move to the Pod template. Variables and JSON Patches stay. */
export function rewriteMutations(spec: Spec, template: string): Spec {
  const rewrite = (source: string): string => source.replaceAll(POD_PATH, `$1.${template}.$2`);
  const { matchConditions, mutations } = spec;
  return {
    ...spec,
    ...(matchConditions && {
      matchConditions: matchConditions.map(({ name, expression }) => ({ name, expression: rewrite(expression) })),
    }),
    ...(mutations && {
      mutations: mutations.map((mutation) => {
        const source = mutation.applyConfiguration?.expression;
        if (!source) return mutation;
        return { ...mutation, applyConfiguration: { expression: nestObjects(rewrite(source), template) } };
      }),
    }),
  };
}

/** Moves the fields of `Object{...}` down to the template. */
function nestObjects(source: string, template: string): string {
  const root = parseIfValid(source);
  if (!root) return source;
  const structs = nodesOf(root).filter((node) => node.kind === 'struct');
  // Kyverno nests only an Object that is the whole expression. Any other changes the controller's own metadata, which
  // is kept; or it names a type within the template and so fails there, and is nested here.
  if (root.kind !== 'struct' && !structs.some(({ name }) => name.startsWith('Object.spec'))) return source;
  const steps = template.split('.');
  const opening = steps.map((step, at) => `${step}: Object.${steps.slice(0, at + 1).join('.')}{`).join('');
  const insertions = structs
    .filter(({ name }) => name === 'Object')
    .flatMap(({ start, end }) => [
      { at: source.indexOf('{', start) + 1, text: opening },
      { at: end, text: '}'.repeat(steps.length) },
    ]);
  return insertions
    .toSorted((left, right) => right.at - left.at)
    .reduce((text, { at, text: inserted }) => text.slice(0, at) + inserted + text.slice(at), source)
    .trim();
}
