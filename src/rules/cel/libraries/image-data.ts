import { Handle, type Library, type Value } from '../../../cel/index.ts';
import type { JsonObject } from '../../../values/json.ts';
import { explained } from '../faults.ts';
import type { PolicyActivation } from '../run.ts';
import { inBothSpellings } from './calls.ts';

const CONTEXT = 'imagedata.Context';

function metadata({ host }: PolicyActivation, _self: Value, reference: string): Value {
  return celImageData(explained('failed to get image data', () => host.scope.client.imageData({ reference })));
}

export const imageDataLibrary: Library = {
  constants: { image: new Handle(CONTEXT, undefined) },
  hostFunctions: inBothSpellings(CONTEXT, { 'GetMetadata(string): dyn': metadata }),
};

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
