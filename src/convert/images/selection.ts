// Which images an entry of `verifyImages` is about.
import type { ImageVerification } from '../../policy/types.ts';
import type { JsonObject } from '../../values/json.ts';
import { and, choose, FALSE, not, or } from '../cel/logic.ts';
import { CelPrinter } from '../cel/print.ts';
import { matchesGlob } from '../cel/text.ts';
import { type Cel, concat, constantOf, literal, type Local, method, select } from '../cel/tree.ts';
import { spellText } from '../query/template.ts';
import { refuse } from '../refusal.ts';
import type { Environment } from '../rule/environment.ts';
import { withRegistry } from '../rule/images.ts';
import { podOf } from '../rule/request.ts';
import { fieldAt, itemsOf } from '../value/sequence.ts';
import { spellWildcard } from '../value/shape.ts';
import { field } from '../value/value.ts';

export const CONTAINER_LISTS = ['containers', 'initContainers', 'ephemeralContainers'];

/** The images that `references` select are pinned. Of those, the ones for which `isChecked` holds must be signed. */
export function selectImages(
  { imageReferences = [], skipImageReferences = [], mutateDigest = true, verifyDigest = true }: ImageVerification,
  image: Local,
  env: Environment,
): { references: JsonObject[]; isChecked: Cel } {
  const [wanted = [], skipped = []] = [imageReferences, skipImageReferences].map((patterns) =>
    patterns.map((pattern) => spellText(pattern, env)),
  );
  const all = [...wanted, ...skipped];
  const samples = textsOf(all).flatMap((each) => [spellWildcard(each), each.replaceAll('*', 'ab')]);
  for (const key of CONTAINER_LISTS) {
    const { shapes } = field(itemsOf(fieldAt(podOf(env, 'object'), ['spec', key])).item, 'image');
    shapes?.forEach((shape) => shape.add(samples));
  }
  if (textsOf(all).length < all.length) {
    if (mutateDigest || verifyDigest)
      refuse(
        'a variable in an image pattern while digests are on, since a CEL policy picks the images to pin without variables',
      );
    return { references: [{ glob: '*' }], isChecked: and(isWanted(image, wanted), not(isSkipped(image, skipped))) };
  }
  // An image that is skipped for its tag must not be pinned, or it would lose that tag's exemption.
  const byTag = skipped.filter((pattern) => /:[^/]*$/.test(String(constantOf(pattern)).replace(/@.*/, '')));
  const isChecked = not(
    isSkipped(
      image,
      skipped.filter((pattern) => !byTag.includes(pattern)),
    ),
  );
  if (byTag.length === 0)
    return { references: textsOf(wanted).map((each) => ({ glob: each.replaceAll(/[[\]{}\\]/g, '\\$&') })), isChecked };
  const expression = new CelPrinter().print(and(isWanted(image, wanted), not(isSkipped(image, byTag))));
  return { references: [{ expression }], isChecked };
}

function textsOf(patterns: readonly Cel[]): string[] {
  return patterns.map(constantOf).filter((each) => typeof each === 'string');
}

/**
 * Gives the image in the form that classic patterns see: with the default registry and tag, where a pattern could tell.
 */
function inFull(image: Cel, pattern: Cel): Cel {
  const text = String(constantOf(pattern));
  const name = /^(?!docker\.io\/)[^/*?]*[.:][^/*?]*\//.test(text) || text === '*' ? image : withRegistry(image);
  if (isPrefix(pattern)) return name;
  return concat([name, choose(method(image, 'matches', literal('[:@][^/]*$')), literal(''), literal(':latest'))]);
}

/** Whether the pattern looks only at the start of a repository's name, and so at neither tag nor digest. */
function isPrefix(pattern: Cel): boolean {
  return /^(?:[^*?@]*\/)?[^*?:@/]*\*$/.test(String(constantOf(pattern)));
}

/** A digest takes the place of the tag, as it does for the container runtime. */
function asPulled(image: Cel, pattern: Cel): Cel {
  if (isPrefix(pattern)) return inFull(image, pattern);
  const find = (regex: string): Cel => method(image, 'find', literal(regex));
  const pinned = concat([find('^([^/]*/)*[^:@]*'), find('@.*')]);
  return inFull(choose(method(image, 'contains', literal('@')), pinned, image), pattern);
}

function isWanted(image: Cel, patterns: readonly Cel[]): Cel {
  const withoutDigest = select(method(image, 'split', literal('@')), literal(0));
  return or(
    ...patterns.flatMap((pattern) => [
      matchesGlob(asPulled(image, pattern), pattern),
      isPrefix(pattern) ? FALSE : matchesGlob(inFull(withoutDigest, pattern), pattern),
    ]),
  );
}

// A tag beside a digest exempts nothing, because anyone can write any tag there.
function isSkipped(image: Cel, patterns: readonly Cel[]): Cel {
  return or(...patterns.map((pattern) => matchesGlob(asPulled(image, pattern), pattern)));
}
