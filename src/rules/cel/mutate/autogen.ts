import { nodesOf, parseIfValid } from '../../../cel/index.ts';
import type { MutatingPolicy } from '../../../policy/types.ts';
import { pointAtTemplate } from '../autogen.ts';

type Spec = MutatingPolicy['spec'];

/**
 * The text of a MutatingPolicy for a Pod template. The engine runs the policy as written on the template's Pod, so this
 * is only for the policy's status and for the API server: webhook match conditions and native policies.
 */
export function rewriteMutations(spec: Spec, template: string): Spec {
  const rewrite = <T extends { expression?: string }>(holder: T): T => ({
    ...holder,
    expression: nestLiterals(pointAtTemplate(holder.expression ?? '', template), template),
  });
  const { matchConditions, variables, mutations } = spec;
  return {
    ...spec,
    ...(matchConditions && { matchConditions: matchConditions.map(rewrite) }),
    ...(variables && { variables: variables.map(rewrite) }),
    ...(mutations && {
      mutations: mutations.map(({ applyConfiguration, jsonPatch, ...rest }) => ({
        ...rest,
        ...(applyConfiguration && { applyConfiguration: rewrite(applyConfiguration) }),
        ...(jsonPatch && { jsonPatch: rewrite(jsonPatch) }),
      })),
    }),
  };
}

export function hasJsonPatch({ mutations = [] }: Spec): boolean {
  return mutations.some(({ patchType }) => patchType === 'JSONPatch');
}

/** Moves the fields of each `Object{...}`, and the paths of each `JSONPatch{...}`, down to the template. */
function nestLiterals(source: string, template: string): string {
  const root = parseIfValid(source);
  if (!root) return source;
  const steps = template.split('.');
  const opening = steps.map((step, at) => `${step}: Object.${steps.slice(0, at + 1).join('.')}{`).join('');
  const insertions = nodesOf(root).flatMap((node) => {
    if (node.kind !== 'struct') return [];
    if (node.name.startsWith('Object.')) return [{ at: source.indexOf('.', node.start), text: `.${template}` }];
    if (node.name === 'Object' && node.fields.length > 0) {
      return [
        { at: source.indexOf('{', node.start) + 1, text: opening },
        { at: node.end, text: '}'.repeat(steps.length) },
      ];
    }
    const pointers =
      node.name === 'JSONPatch' ? node.fields.filter(({ name }) => name === 'path' || name === 'from') : [];
    return pointers.flatMap(({ value }) => [
      { at: value.start, text: `'/${steps.join('/')}' + (` },
      { at: value.end, text: ')' },
    ]);
  });
  return insertions
    .toSorted((left, right) => right.at - left.at)
    .reduce((text, { at, text: inserted }) => text.slice(0, at) + inserted + text.slice(at), source)
    .trim();
}
