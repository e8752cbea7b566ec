import type { SourceLocation } from '../../../runtime/source-location.ts';
import { parseValue } from '../variables/template.ts';
import type { Render } from '../variables/text.ts';
import { EvaluationError } from '../../../values/errors.ts';
import { isObject, own, type Json } from '../../../values/json.ts';

/** Substitutes variables in attestors. One that gives no text is an error, as an empty subject would accept anyone. */
export function compileFillIn<T>(value: T, location: SourceLocation): Render<T> {
  const { source, render } = parseValue(JSON.parse(JSON.stringify(value)) as Json, location);
  if (!render) return () => source as T;
  return (context) => {
    const filled = render(context);
    checkTexts(source, filled);
    return filled as T;
  };
}

function checkTexts(source: Json, filled: Json | undefined): void {
  if (source === filled || filled === undefined) return;
  if (typeof source === 'string' && (typeof filled !== 'string' || !filled.trim())) {
    throw new EvaluationError(`failed to substitute variables: ${source} gives no text`);
  }
  if (Array.isArray(source) && Array.isArray(filled)) source.forEach((item, index) => checkTexts(item, filled[index]));
  if (isObject(source) && isObject(filled))
    for (const [key, item] of Object.entries(source)) checkTexts(item, own(filled, key));
}
