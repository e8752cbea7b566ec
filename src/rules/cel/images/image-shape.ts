import type { JsonObject } from '../../../values/json.ts';

/** The port answers in the shape of a classic `imageRegistry` entry, and CEL names a few fields otherwise. */
export function celImageData({ configData, manifestList, ...data }: JsonObject): JsonObject {
  const { identifier, resolvedImage } = data;
  const digest = typeof resolvedImage === 'string' ? resolvedImage.split('@')[1] : undefined;
  const tag = typeof identifier === 'string' && !identifier.includes(':') ? identifier : undefined;
  return {
    ...(tag && { tag }),
    ...(digest && { digest }),
    ...(configData !== undefined && { config: configData }),
    ...(manifestList && { imageIndex: manifestList }),
    ...data,
  };
}
