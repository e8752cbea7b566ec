import { describeImage, type ImageInfo } from '../../kube/image-info.ts';
import { CONTAINER_LISTS } from '../../kube/pod-controllers.ts';
import type { ImageExtractor } from '../../policy/types.ts';
import { EvaluationError } from '../../values/errors.ts';
import { isObject, own, type Json, type JsonObject, type JsonPath } from '../../values/json.ts';
import { formatPointer } from '../../values/json/pointer.ts';
import type { Scope } from '../../runtime/rule.ts';
import type { SourceLocation } from '../../runtime/source-location.ts';
import { templatePathIn } from '../pod-templates.ts';
import { compileQuery } from './variables/queries.ts';
import { meter } from '../../values/meter.ts';

export interface FoundImage {
  /** This is a list such as `containers`, or the name of an extractor. */
  readonly group: string;
  readonly key: string;
  readonly path: JsonPath;
  readonly info: ImageInfo;
}

type Extract = (scope: Scope) => FoundImage[];

/** Finds the images of a Pod or Pod controller, or of any kind that `extractors` describes. */
export function compileImageExtraction(
  extractors: Readonly<Record<string, ImageExtractor[]>> | undefined,
  location: SourceLocation,
): Extract {
  const byKind = new Map<string, Extract[]>(
    Object.entries(extractors ?? {}).map(([kind, list]) => [
      kind,
      list.map((extractor, index) => compileExtractor(extractor, location.at('imageExtractors', kind, index))),
    ]),
  );
  return (scope) => {
    const kind = scope.resource.kind ?? '';
    const template = templatePathIn(scope);
    if (template && !byKind.has(kind)) {
      const standard = CONTAINER_LISTS.map((name) =>
        compileExtractor(
          { name, path: [...template, 'spec', name, '*'].join('/'), key: 'name', value: 'image' },
          location,
        ),
      );
      byKind.set(kind, standard);
    }
    return byKind.get(kind)?.flatMap((extract) => extract(scope)) ?? [];
  };
}

function compileExtractor(extractor: ImageExtractor, location: SourceLocation): Extract {
  const steps = extractor.path
    .split('/')
    .map((step) => step.trim())
    .filter(Boolean);
  const field = extractor.value || (steps.pop() ?? '');
  const transform = extractor.jmesPath ? compileQuery(extractor.jmesPath, location.at('jmesPath'), 'data') : undefined;
  return (scope) =>
    holders(scope.resource, steps, []).flatMap(({ holder, place }) => {
      meter(100);
      const written = own(holder, field);
      if (typeof written !== 'string' || !written.trim()) return [];
      const image = transform ? transform(written, scope) : written;
      if (typeof image !== 'string') throw new EvaluationError(`jmespath ${extractor.jmesPath} must produce a string`);
      const path = [...place, field];
      const key = extractor.key ? own(holder, extractor.key) : undefined;
      const info = describeImage(image, location.settings);
      return {
        group: extractor.name || 'custom',
        key: typeof key === 'string' ? key : formatPointer(path),
        path,
        info,
      };
    });
}

function holders(
  value: Json | undefined,
  [step, ...rest]: readonly string[],
  place: JsonPath,
): { holder: JsonObject; place: JsonPath }[] {
  if (value === undefined || value === null) return [];
  if (step === '*' && typeof value === 'object') {
    const entries = Array.isArray(value) ? [...value.entries()] : Object.entries(value);
    return entries.flatMap(([key, item]) => holders(item, rest, [...place, key]));
  }
  if (!isObject(value)) throw new EvaluationError(`invalid image config at ${formatPointer(place)}`);
  return step === undefined ? [{ holder: value, place }] : holders(own(value, step), rest, [...place, step]);
}

/** The `images` variable, which does not exist for a resource with none. */
export function imagesVariable(images: readonly FoundImage[]): JsonObject | undefined {
  const groups = [...new Set(images.map(({ group }) => group))].map((name) => {
    const members = images.filter(({ group }) => group === name);
    const entries = members.map(({ key, path, info }) => [key, { ...info, jsonPointer: formatPointer(path) }]);
    return [name, Object.fromEntries(entries)];
  });
  return groups.length > 0 ? Object.fromEntries(groups) : undefined;
}
