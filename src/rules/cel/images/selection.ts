import { Activation, CelCompileError, CelEnvironment, kyvernoLibraries } from '../../../cel/index.ts';
import { normalizeImage } from '../../../kube/image-info.ts';
import type { ImageValidatingPolicy } from '../../../policy/types.ts';
import type { Scope } from '../../../runtime/rule.ts';
import type { SourceLocation } from '../../../runtime/source-location.ts';
import { EvaluationError } from '../../../values/errors.ts';
import { faultOf } from '../faults.ts';
import { compileGlob } from './glob.ts';

type Selects = (image: string, scope: Scope) => boolean;

/** This matches an image with a tag and a digest. Pinning verifies nothing, so what was selected before it must still be selected after. */
const PINNED = /:[^/:@]+@/;

let environment: CelEnvironment | undefined;

/** An image matches as it is written or in full, so that `nginx` cannot slip past `docker.io/*`. */
export function compileSelection(
  { matchImageReferences = [] }: ImageValidatingPolicy['spec'],
  location: SourceLocation,
): Selects {
  const tests = matchImageReferences.map(({ glob, expression = '' }, index) => {
    const at = location.at('matchImageReferences', index, glob === undefined ? 'expression' : 'glob');
    try {
      if (glob === undefined) {
        const test = compileTest(expression);
        return (image: string, scope: Scope): boolean =>
          test(image, scope) || (PINNED.test(image) && test(withoutDigest(image), scope));
      }
      const matches = compileGlob(glob);
      return (image: string): boolean =>
        matches(image) ||
        matches(normalizeImage(image, location.settings)) ||
        (PINNED.test(image) &&
          spellingsBeforePinning(image, location.settings.defaultRegistry).some((one) => matches(one)));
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
  environment ??= new CelEnvironment({ libraries: [...kyvernoLibraries, { variables: { ref: 'string' } }] });
  const { evaluate } = environment.compile(expression, { expect: ['bool'] });
  return (ref, scope) => {
    const verdict = evaluate(new Activation({ ref }, scope, undefined));
    if (typeof verdict !== 'boolean')
      throw new EvaluationError(`expression '${expression}' did not evaluate to a bool`);
    return verdict;
  };
}
