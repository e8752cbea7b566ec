import { compileImageExtraction, type FoundImage } from '../../classic/images.ts';
import { mapConcurrently } from '../../../runtime/lookups.ts';
import type { Outcome } from '../../../runtime/outcome.ts';
import type { Scope } from '../../../runtime/rule.ts';
import type { SourceLocation } from '../../../runtime/source-location.ts';
import { valueAt } from '../../../values/json.ts';
import { faultOf } from '../faults.ts';
import { pinImage } from '../../classic/verify-images/patches.ts';
import { isRefusal, Registry } from '../../classic/verify-images/registry.ts';
import type { ImageDeclarations } from './inputs.ts';

/** Pins the images of containers, which validation then verifies by digest. It gives a result only for an outage. */
export function compilePinning(
  declared: ImageDeclarations,
  location: SourceLocation,
): (scope: Scope, applies: () => boolean) => Outcome | undefined {
  const extract = compileImageExtraction(undefined, location);
  const unpinned = (scope: Scope, applies: () => boolean): FoundImage[] => {
    try {
      if (!applies() || scope.exceptions.some((exception) => !exception.partial && exception.matches(scope))) return [];
      return extract(scope).filter(
        ({ info, path }) => !info.digest && declared.selects(String(valueAt(scope.resource, path)), scope),
      );
    } catch (error) {
      // Validation meets the same fault, and reports it.
      faultOf(error);
      return [];
    }
  };
  return (scope, applies) => {
    const images = unpinned(scope, applies);
    if (images.length === 0) return undefined;
    const registry = new Registry(scope, declared.credentials);
    const answers = mapConcurrently(images, (image) => {
      try {
        return { image, answer: registry.resolve(image.info.reference) };
      } catch (error) {
        return { image, fault: faultOf(error) };
      }
    });
    let patched = scope.resource;
    for (const { image, answer } of answers) {
      if (!answer || isRefusal(answer)) continue;
      // Validation must still select the image, or it would be admitted unverified.
      const reference = [image.info.reference, String(valueAt(scope.resource, image.path))].find((spelling) =>
        declared.selects(`${spelling}@${answer.digest}`, scope),
      );
      if (reference) patched = pinImage(patched, { ...image, info: { ...image.info, reference } }, answer.digest);
    }
    const faults = answers.flatMap(({ fault }) => fault ?? []);
    if (faults.length === 0) return { status: 'pass', message: 'mutated image digest', patched, silent: true };
    return { status: 'error', name: 'mutateDigest', message: `failed to update digest: ${faults.join('; ')}`, patched };
  };
}
