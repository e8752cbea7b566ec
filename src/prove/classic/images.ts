// The `images` variable. Policies loop over the images of each list of containers, so those are modelled. The rest of
// it is an unknown function of the Pod.
import { describeImage, type ImageInfo } from '../../kube/image-info.ts';
import { namesRegistry } from '../../kube/image-reference.ts';
import { CONTAINER_LISTS, podTemplatePath } from '../../kube/pod-controllers.ts';
import type { ClassicRule } from '../../policy/types.ts';
import { imagesVariable } from '../../rules/classic/images.ts';
import { EvaluationError } from '../../values/errors.ts';
import { type Json, type JsonObject, valueAt } from '../../values/json.ts';
import { formatJson } from '../../values/json/text.ts';
import { totalCall } from '../logic/calls.ts';
import { any, FALSE, or } from '../logic/formula.ts';
import { flatMap, gather, isEmpty, itemsOf, single, some } from '../logic/lists.ts';
import { fieldAt } from '../logic/maps.ts';
import { naming, Unsupported } from '../logic/place.ts';
import { equalTexts, hasAffix, matchesRegex, testText } from '../logic/text.ts';
import type { Cases, Formula, Place, Shape, TypedTerm } from '../logic/types.ts';
import { ABSENT, bind, choose, constant, ERROR, holds, mapOf, only, typeOf, valuesIn } from '../logic/value.ts';
import { judged, type UnknownRequest } from '../requests/request.ts';
import { IMAGE_SETTINGS } from './functions.ts';

const PARTS = ['registry', 'path', 'name', 'tag', 'digest', 'reference', 'referenceWithTag'] as const;
const SAMPLES = ['nginx:1.27', 'nginx', 'registry.example.com/app:1.0', `nginx@sha256:${'0'.repeat(64)}`];

function parse(image: string): ImageInfo | undefined {
  try {
    return describeImage(image, IMAGE_SETTINGS);
  } catch (error) {
    if (error instanceof EvaluationError) return undefined;
    throw error;
  }
}

export function imagesOf(request: UnknownRequest, rule: ClassicRule, at: Place): Cases {
  const template = podTemplatePath(request.row.kind);
  const isWorkload =
    template &&
    ['', 'apps', 'batch'].includes(request.row.group) &&
    (request.row.bodyKind?.kind ?? request.row.kind) === request.row.kind;
  if (rule.imageExtractors || !isWorkload) throw new Unsupported(at, 'the images of a kind that is no workload');
  if (formatJson(rule).includes('jsonPointer')) throw new Unsupported(at, 'the jsonPointer of an image');
  const place = naming(at, 'the images variable');
  const imageHolds = (container: Cases, key: string, test: (image: string) => boolean): Formula =>
    holds(
      fieldAt(container, 'image'),
      (image) => typeOf(image) === 'string' && testText(image, { key, holds: test, samples: SAMPLES, place }),
    );
  return bind(fieldAt(only(judged(request)), ...template, 'spec'), (spec) => {
    const groups = CONTAINER_LISTS.map((group) => {
      const all = gather(fieldAt(only(spec), group), itemsOf);
      return {
        group,
        containers: flatMap(all, (item) =>
          single(
            item,
            imageHolds(item, 'names an image', (image) => image.trim() !== ''),
          ),
        ),
      };
    });
    const isInvalid = any(
      groups.map(({ containers }) =>
        some(containers, (item) => -imageHolds(item, 'valid image', (image) => parse(image) !== undefined)),
      ),
    );
    const fields = groups.map(({ group, containers }) => {
      const run = (found: JsonObject): Json => {
        const images = ((found[group] ?? []) as JsonObject[]).flatMap(({ name, image }, index) => {
          const info = typeof image === 'string' && image.trim() ? parse(image) : undefined;
          return info ? { group, key: String(name), path: [...template, 'spec', group, index, 'image'], info } : [];
        });
        return valueAt(imagesVariable(images), [group]) ?? {};
      };
      const { term } = totalCall('map', { name: `images of ${group}`, run, place }, [spec]) as TypedTerm;
      const values = flatMap(containers, (item) =>
        single(bind(valuesIn(fieldAt(item, 'image')), (image) => only(describe(image, place)))),
      );
      return [
        group,
        choose(
          isEmpty(containers),
          () => ABSENT,
          () => only({ kind: 'map', base: term, fields: new Map(), values }),
        ),
      ];
    });
    const hasNone = -any(groups.map(({ containers }) => -isEmpty(containers)));
    return choose(
      isInvalid,
      () => ERROR,
      () =>
        choose(
          hasNone,
          () => ABSENT,
          () => only(mapOf(Object.fromEntries(fields))),
        ),
    );
  });
}

/** Gives the parts of an image that is known to be valid. */
function describe(image: Shape, place: Place): Shape {
  const fields = PARTS.map((part) => {
    const hints = part === 'registry' ? { equals: (host: string) => isFrom(image, host, place) } : {};
    const text = totalCall(
      'string',
      { name: `image ${part}`, run: (found: string) => parse(found)?.[part] ?? '', place, hints },
      [image],
    );
    const isAbsent =
      part === 'tag' || part === 'digest' || part === 'registry' ? equalTexts(text, constant('')) : FALSE;
    return [
      part,
      choose(
        isAbsent,
        () => ABSENT,
        () => only(text),
      ),
    ];
  });
  return mapOf(Object.fromEntries(fields));
}

function isFrom(image: Shape, host: string, place: Place): Formula | undefined {
  // An image has no registry only if its first part looks like a host and is not a valid one.
  if (host === '')
    return testText(image, {
      key: 'no registry',
      holds: (text: string) => !parse(text)?.registry,
      samples: SAMPLES,
      place,
    });
  if (!namesRegistry(`${host}/a`) || parse(`${host}/a`)?.registry !== host) return undefined;
  const isImplied =
    host === IMAGE_SETTINGS.defaultRegistry ? -matchesRegex(image, '^(?:localhost|[^/]*[.:A-Z][^/]*)/') : FALSE;
  return or(hasAffix('startsWith', image, constant(`${host}/`), place), isImplied);
}
