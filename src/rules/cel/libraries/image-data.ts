import { Handle, type Library, type Value } from '../../../cel/index.ts';
import { celImageData } from '../images/image-shape.ts';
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
