import { escapePointerStep } from '../../../values/json/pointer.ts';
import type { Library } from '../../library.ts';

/** What the expressions of a mutation build: apply configurations and JSON patches. */
export const mutationLibrary: Library = {
  objects: {
    Object: { literal: 'nested' },
    JSONPatch: { literal: true, fields: { op: 'string', path: 'string', from: 'string', value: 'dyn' } },
  },
  functions: { 'jsonpatch.escapeKey(string): string': escapePointerStep },
};
