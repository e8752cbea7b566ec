import { Handle, type Library, type Value } from '../../../cel/index.ts';
import { MissingEntryError } from '../../../runtime/ports.ts';
import { inContext } from '../faults.ts';
import type { PolicyActivation } from '../run.ts';
import { inBothSpellings } from './calls.ts';

const CONTEXT = 'globalcontext.Context';

function get({ host }: PolicyActivation, _self: Value, name: string, projection?: string): Value {
  try {
    return host.scope.client.globalContext(name, projection || undefined);
  } catch (error) {
    if (error instanceof MissingEntryError) return null;
    throw inContext('failed to get global reference', error);
  }
}

export const globalContextLibrary: Library = {
  constants: { globalContext: new Handle(CONTEXT, undefined) },
  hostFunctions: inBothSpellings(CONTEXT, { 'Get(string): dyn': get, 'Get(string, string): dyn': get }),
};
