import { compileImageExtraction, type FoundImage } from '../../runtime/images.ts';
import { mapConcurrently } from '../../runtime/lookups.ts';
import type { Outcome } from '../../runtime/outcome.ts';
import type { Scope } from '../../runtime/scope.ts';
import type { Site } from '../../runtime/site.ts';
import { valueAt } from '../../values/json.ts';
import { faultOf } from '../cel/faults.ts';
import { pinImage } from '../verify-images/record.ts';
import { isRefusal, Registry } from '../verify-images/registry.ts';
import type { Declarations } from './inputs.ts';

/** Pins the images of containers, which validation then verifies by digest. It gives a result only for an outage. */
export function compilePinning(
  declared: Declarations,
  site: Site,
): (scope: Scope, applies: () => boolean) => Outcome | undefined {
  const extract = compileImageExtraction(undefined, site);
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
    let patched = scope.resource;
    try {
      for (const [image, answer] of mapConcurrently(
        images,
        (one) => [one, registry.resolve(one.info.reference)] as const,
      )) {
        if (!isRefusal(answer)) patched = pinImage(patched, image, answer.digest);
      }
    } catch (error) {
      return { status: 'error', name: 'mutateDigest', message: `failed to update digest: ${faultOf(error)}` };
    }
    return { status: 'pass', message: 'mutated image digest', patched, silent: true };
  };
}
