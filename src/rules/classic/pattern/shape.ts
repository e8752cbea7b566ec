import type { FieldShape, Shape } from '../../../runtime/shape.ts';
import { isObject, type Json } from '../../../values/json.ts';
import { parseAnchor } from './anchor.ts';
import { isSpecialKey } from './map.ts';
import { compileScalar } from './scalar.ts';

const NOTHING: Shape = { type: 'value', holds: () => false };
const NOT_NULL: Shape = { type: 'value', holds: (value) => value !== null };

/**
 * Gives a shape such that every value which has it matches the pattern. A pattern with conditions, with wildcards in
 * its keys or with a list of lists has none.
 */
export function shapeOf(pattern: Json): Shape | undefined {
  if (isObject(pattern)) {
    const fields = Object.entries(pattern).map(([text, wanted]) => fieldOf(text, wanted));
    return fields.every((field) => field !== undefined) ? { type: 'map', fields } : undefined;
  }
  if (!Array.isArray(pattern)) return { type: 'value', holds: compileScalar(pattern) };
  const [first] = pattern;
  const item = first === undefined || Array.isArray(first) ? undefined : shapeOf(first);
  return item && { type: 'list', item };
}

function fieldOf(text: string, wanted: Json): FieldShape | undefined {
  const { key = text, kind } = parseAnchor(text) ?? {};
  if (isSpecialKey(key)) return undefined;
  if (kind === 'negation') return { key, shape: NOTHING, isOptional: true };
  if (kind && kind !== 'equality') return undefined;
  const shape = !kind && wanted === '*' ? NOT_NULL : shapeOf(wanted);
  return shape && { key, shape, isOptional: kind === 'equality' };
}
