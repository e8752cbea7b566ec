import { compileRegex } from '../../../values/text/regex.ts';
import type { TextMatcher } from '../../../values/text/wildcard.ts';

const TOKEN = /\\(.)|\[(!?)([^\]]+)\]|\*+|./gsu;

/** `*` and `**` are any text, `?` one character, `[a-z]` and `[!a-z]` a class, and `{a,b}` a choice. */
export function compileGlob(glob: string): TextMatcher {
  let depth = 0;
  const pattern = glob.replaceAll(TOKEN, (token, escaped?: string, negated?: string, members?: string) => {
    if (members) return `[${negated ? '^' : ''}${members.split('-').map(quote).join('-')}]`;
    if (escaped) return quote(escaped);
    if (token === '{' || (token === '}' && depth > 0)) {
      depth += token === '{' ? 1 : -1;
      return token === '{' ? '(?:' : ')';
    }
    if (token === ',' && depth > 0) return '|';
    if (token === '?') return '.';
    return token.startsWith('*') ? '.*' : quote(token);
  });
  const regex = compileRegex(`^(?s:${pattern})$`);
  return (text) => regex.test(text);
}

function quote(text: string): string {
  return text.replaceAll(/[\\^$.*+?()[\]{}|-]/g, String.raw`\$&`);
}
