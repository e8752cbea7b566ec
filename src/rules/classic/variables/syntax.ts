/** Text with `{{ }}` in it, as literal pieces and variables. */
export type Piece = string | TextVariable;

export interface TextVariable {
  /** What stands between the braces. It holds variables of its own where they are nested. */
  readonly inside: readonly Piece[];
  /** The offsets include the braces on both sides. */
  readonly start: number;
  readonly end: number;
}

const MAX_NESTING = 16;

/** `\{{` is a literal `{{`, and so are braces that never close. */
export function parseTemplate(text: string): Piece[] {
  const pieces: Piece[] = [];
  let literal = '';
  let at = 0;
  for (let open = text.indexOf('{{'); open >= 0; open = text.indexOf('{{', at)) {
    const isEscaped = text[open - 1] === '\\';
    const variable = isEscaped ? undefined : readVariable(text, open, 0);
    literal += text.slice(at, isEscaped ? open - 1 : open);
    if (variable) {
      pieces.push(literal, variable);
      literal = '';
      at = variable.end;
    } else {
      literal += isEscaped ? '{{' : '{';
      at = open + (isEscaped ? 2 : 1);
    }
  }
  pieces.push(literal + text.slice(at));
  return pieces.filter((piece) => piece !== '');
}

function readVariable(text: string, start: number, nesting: number): TextVariable | undefined {
  if (nesting > MAX_NESTING) return undefined;
  const inside: Piece[] = [];
  let from = start + 2;
  let openBraces = 0;
  for (let at = from; at < text.length; at++) {
    if (text.startsWith('{{', at) && text[at - 1] !== '\\') {
      const nested = readVariable(text, at, nesting + 1);
      if (!nested) return undefined;
      inside.push(text.slice(from, at), nested);
      from = nested.end;
      at = from - 1;
    } else if (text[at] === '{') {
      openBraces++;
    } else if (text[at] === '}' && openBraces-- === 0) {
      if (text[at + 1] !== '}') return undefined;
      return { inside: [...inside, text.slice(from, at)], start, end: at + 2 };
    }
  }
  return undefined;
}

export function hasVariables(text: string): boolean {
  return text.includes('{{') && parseTemplate(text).some((piece) => typeof piece !== 'string');
}
