import { hasVariables, parseTemplate, type Piece } from '../../rules/classic/variables/syntax.ts';
import { HOLE } from '../jmespath-shapes.ts';

interface Embedded {
  readonly offset: number;
  readonly text: string;
  /** Whether it stands within another query. */
  readonly nested: boolean;
}

/** Gives the queries in each `{{ }}`, and the text with those blanked out. Blanking keeps every offset as it was. */
export function splitTemplate(source: string): { queries: Embedded[]; blanked: string } {
  const queries: Embedded[] = [];
  const blank = (pieces: readonly Piece[], from: number, to: number): string => {
    let text = '';
    for (const piece of pieces) {
      if (typeof piece === 'string') continue;
      const { inside, start, end } = piece;
      // `{{- x }}` asks that the value not be substituted again.
      queries.push({ offset: start + 2, text: blank(inside, start + 2, end - 2).replace(/^-/, ' '), nested: from > 0 });
      const filler = source[start - 1] === '[' ? '0' : HOLE.charAt(0);
      text += source.slice(from + text.length, start) + filler.repeat(end - start);
    }
    return text + source.slice(from + text.length, to);
  };
  return { blanked: blank(parseTemplate(source), 0, source.length), queries };
}

/** Whether text is only known at run time. */
export function isComputed(text: string): boolean {
  return hasVariables(text) || text.includes('$(');
}
