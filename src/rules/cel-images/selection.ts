import { Activation, CelCompileError, Environment, kyvernoLibraries } from '../../cel/index.ts';
import { normalizeImage } from '../../kube/normalize-image.ts';
import { podTemplatePath } from '../../kube/pod-controllers.ts';
import type { ImageValidatingPolicy } from '../../policy/types.ts';
import type { Scope } from '../../runtime/scope.ts';
import type { Site } from '../../runtime/site.ts';
import { EvaluationError } from '../../values/errors.ts';
import { valueAt } from '../../values/json.ts';
import type { Expressions } from '../cel/expressions.ts';
import { faultOf } from '../cel/faults.ts';
import type { Run } from '../cel/run.ts';
import { compileGlob } from './glob.ts';

type Spec = ImageValidatingPolicy['spec'];

type Selects = (image: string, scope: Scope) => boolean;

const CONTAINER_LISTS = ['containers', 'initContainers', 'ephemeralContainers'];

/** A tag and a digest. Pinning verifies nothing, so what was selected before it must still be selected after. */
const PINNED = /:[^/:@]+@/;

let environment: Environment | undefined;

/** An image matches as it is written or in full, so that `nginx` cannot slip past `docker.io/*`. */
export function compileSelection({ matchImageReferences = [] }: Spec, site: Site): Selects {
  const tests = matchImageReferences.map(({ glob, expression = '' }, index) => {
    const at = site.at('matchImageReferences', index, glob === undefined ? 'expression' : 'glob');
    try {
      if (glob === undefined) {
        const test = compileTest(expression);
        return (image: string, scope: Scope): boolean =>
          test(image, scope) || (PINNED.test(image) && test(withoutDigest(image), scope));
      }
      const matches = compileGlob(glob);
      return (image: string): boolean =>
        matches(image) ||
        matches(normalizeImage(image, site.settings)) ||
        (PINNED.test(image) &&
          spellingsBeforePinning(image, site.settings.defaultRegistry).some((one) => matches(one)));
    } catch (error) {
      if (error instanceof CelCompileError) at.error(error.message, { span: error.span, fix: error.fix });
      else at.error(faultOf(error));
      return (): boolean => true;
    }
  });
  return (image, scope) => tests.length === 0 || tests.some((test) => test(image, scope));
}

function withoutDigest(image: string): string {
  return image.slice(0, image.indexOf('@'));
}

/** Pinning also spells out the default registry and tag. */
function spellingsBeforePinning(image: string, defaultRegistry: string): string[] {
  const full = withoutDigest(image);
  const names = full.startsWith(`${defaultRegistry}/`) ? [full, full.slice(defaultRegistry.length + 1)] : [full];
  return names.flatMap((name) => [name, name.replace(/:latest$/, '')]);
}

function compileTest(expression: string): Selects {
  environment ??= new Environment({ libraries: [...kyvernoLibraries, { variables: { ref: 'string' } }] });
  const { evaluate } = environment.compile(expression, { expect: ['bool'] });
  return (ref, scope) => {
    const verdict = evaluate(new Activation({ ref }, scope, undefined));
    if (typeof verdict !== 'boolean')
      throw new EvaluationError(`expression '${expression}' did not evaluate to a bool`);
    return verdict;
  };
}

/** Every image of the resource by group: those of a Pod or its controller, and those that `spec.images` finds. */
export function compileExtraction(
  { images = [] }: Spec,
  expressions: Expressions,
  site: Site,
): (run: Run) => [string, string[]][] {
  const extractors = images.map(({ name, expression }, index) => ({
    name,
    evaluate: expressions.compile(expression, site.at('images', index, 'expression')),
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
