import { Handle, type Library, type Value } from '../../../cel/index.ts';
import { explained } from '../faults.ts';
import type { Run } from '../run.ts';
import { inBothSpellings } from './spellings.ts';

const CONTEXT = 'imagedata.Context';

/** The port answers in the shape of a classic `imageRegistry` entry, which names a few fields otherwise. */
function metadata({ host }: Run, _self: Value, reference: string): Value {
  const { configData, ...data } = explained('failed to get image data', () =>
    host.scope.world.imageData({ reference }),
  );
  const { identifier, resolvedImage } = data;
  const digest = typeof resolvedImage === 'string' ? resolvedImage.split('@')[1] : undefined;
  return {
    ...(typeof identifier === 'string' && !identifier.includes(':') && { tag: identifier }),
    ...(digest && { digest }),
    ...(configData !== undefined && { config: configData }),
    ...data,
  };
}

export const imageDataLibrary: Library = {
  constants: { image: new Handle(CONTEXT, undefined) },
  hostFunctions: inBothSpellings(CONTEXT, { 'GetMetadata(string): dyn': metadata }),
};
