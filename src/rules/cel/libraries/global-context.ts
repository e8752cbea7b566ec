import { Handle, type Library, type Value } from '../../../cel/index.ts';
import { explained } from '../faults.ts';
import type { Run } from '../run.ts';
import { inBothSpellings } from './spellings.ts';

const CONTEXT = 'globalcontext.Context';

function get({ host }: Run, _self: Value, name: string, projection?: string): Value {
  return explained('failed to get global reference', () =>
    host.scope.world.globalContext(name, projection || undefined),
  );
}

export const globalContextLibrary: Library = {
  constants: { globalContext: new Handle(CONTEXT, undefined) },
  hostFunctions: inBothSpellings(CONTEXT, { 'Get(string): dyn': get, 'Get(string, string): dyn': get }),
};
