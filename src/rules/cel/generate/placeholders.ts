import { EvaluationError } from '../../../values/errors.ts';

export type TemplatePiece = string | { readonly expression: string };

/** Splits text at its `(( CEL ))` placeholders. `\((` stands for two plain parentheses. */
export function splitPlaceholders(text: string): TemplatePiece[] {
  const pieces: TemplatePiece[] = [];
  let literal = '';
  let at = 0;
  for (let open = text.indexOf('(('); open >= 0; open = text.indexOf('((', at)) {
    if (open > at && text[open - 1] === '\\') {
      literal += `${text.slice(at, open - 1)}((`;
      at = open + 2;
      continue;
    }
    const close = closeOf(text, open + 2);
    const expression = text.slice(open + 2, close).trim();
    if (!expression) throw new EvaluationError('a placeholder is empty');
    pieces.push(literal + text.slice(at, open), { expression });
    literal = '';
    at = close + 2;
  }
  return [...pieces, literal + text.slice(at)].filter((piece) => piece !== '');
}

function closeOf(text: string, start: number): number {
  let depth = 0;
  let quote: string | undefined;
  for (let at = start; at < text.length; at++) {
    const character = text[at];
    if (quote) {
      if (character === '\\') at++;
      else if (character === quote) quote = undefined;
    } else if (character === '"' || character === "'") {
      quote = character;
    } else if (character === '(') {
      depth++;
    } else if (character === ')' && depth-- === 0) {
      if (text[at + 1] === ')') return at;
      throw new EvaluationError('a placeholder has an unbalanced parenthesis');
    }
  }
  throw new EvaluationError(`a placeholder has no closing ${quote ?? '))'}`);
}
