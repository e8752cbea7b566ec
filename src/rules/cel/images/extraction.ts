import { podTemplatePath } from '../../../kube/pod-controllers.ts';
import type { ImageValidatingPolicy } from '../../../policy/types.ts';
import type { Scope } from '../../../runtime/rule.ts';
import type { SourceLocation } from '../../../runtime/source-location.ts';
import { EvaluationError } from '../../../values/errors.ts';
import { valueAt } from '../../../values/json.ts';
import type { Expressions } from '../expressions.ts';
import type { PolicyActivation } from '../run.ts';

const CONTAINER_LISTS = ['containers', 'initContainers', 'ephemeralContainers'];

/** Lists every image of the resource by group: those of a Pod or its controller, and those that `spec.images` finds. */
export function compileExtraction(
  { images = [] }: ImageValidatingPolicy['spec'],
  expressions: Expressions,
  location: SourceLocation,
): (run: PolicyActivation) => [string, string[]][] {
  const extractors = images.map(({ name, expression }, index) => ({
    name,
    evaluate: expressions.compile(expression, location.at('images', index, 'expression')),
  }));
  return (run) => [
    ...containerImages(run.host.scope),
    ...extractors.map(({ name, evaluate }): [string, string[]] => {
      const found = evaluate(run);
      if (Array.isArray(found) && found.every((image) => typeof image === 'string')) return [name, found];
      throw new EvaluationError(`images.${name} is not a list of strings`);
    }),
  ];
}

function containerImages({ resource, payload }: Scope): [string, string[]][] {
  const template = payload === undefined && podTemplatePath(resource.kind ?? '');
  if (!template) return [];
  return CONTAINER_LISTS.map((name) => {
    const containers = [valueAt(resource, [...template, 'spec', name]) ?? []].flat();
    return [
      name,
      containers.map((container) => valueAt(container, ['image'])).filter((image) => typeof image === 'string'),
    ];
  });
}
