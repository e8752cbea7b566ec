import { LimitError } from '../limit-error.ts';
import { meter } from '../meter.ts';

export type TextMatcher = (text: string) => boolean;

/** A condition may take both the pattern and the text from a resource. */
const MAX_RETRACED = 10_000_000;

export function hasWildcard(pattern: string): boolean {
  return pattern.includes('*') || pattern.includes('?');
}

/** Gives undefined for a pattern that stands for several names. */
export function literalName(pattern: string): string | undefined {
  return hasWildcard(pattern) ? undefined : pattern;
}

/** `*` is any run of characters and `?` is one. Time is at worst the product of the two lengths. */
export function compileWildcard(pattern: string): TextMatcher {
  if (!hasWildcard(pattern)) return (text) => text === pattern;
  if (pattern === '*') return () => true;
  if (pattern === '?*') return (text) => text.length > 0;
  meter(pattern.length);
  if (pattern.includes('?')) {
    const characters = Array.from(pattern);
    return (text) => {
      meter(text.length);
      return matchCharacters(characters, Array.from(text));
    };
  }
  const [head = '', ...middle] = pattern.split('*');
  const tail = middle.pop() ?? '';
  return (text) => {
    if (!text.startsWith(head) || !text.endsWith(tail)) return false;
    meter(text.length >> 4);
    let at = head.length;
    for (const part of middle) {
      at = text.indexOf(part, at);
      if (at < 0) return false;
      at += part.length;
    }
    return at <= text.length - tail.length;
  };
}

/** Matches when any of the patterns does. */
export function compileWildcards(patterns: readonly string[]): TextMatcher {
  // Most lists hold one name, and a server may hold thousands of such lists.
  if (patterns.length === 1) return compileWildcard(patterns[0] as string);
  const literals = new Set(patterns.filter((pattern) => !hasWildcard(pattern)));
  const matchers = patterns.filter(hasWildcard).map(compileWildcard);
  return (text) => {
    meter(matchers.length);
    return literals.has(text) || matchers.some((matches) => matches(text));
  };
}

export function matchWildcard(pattern: string, text: string): boolean {
  meter(1);
  return pattern === text || pattern === '*' || (hasWildcard(pattern) && compileWildcard(pattern)(text));
}

// Only the last star is ever retried, which is what keeps this from taking exponential time.
function matchCharacters(pattern: readonly string[], text: readonly string[]): boolean {
  let patternAt = 0;
  let textAt = 0;
  let star = -1;
  let starTextAt = 0;
  let retraced = 0;
  while (textAt < text.length) {
    const wanted = pattern[patternAt];
    if (wanted === '*') {
      star = patternAt++;
      starTextAt = textAt;
    } else if (wanted === '?' || wanted === text[textAt]) {
      patternAt++;
      textAt++;
    } else if (star >= 0) {
      retraced += textAt - starTextAt;
      meter(textAt - starTextAt);
      if (retraced > MAX_RETRACED)
        throw new LimitError(`a wildcard takes more than the limit of ${MAX_RETRACED} steps`);
      patternAt = star + 1;
      textAt = ++starTextAt;
    } else {
      return false;
    }
  }
  while (pattern[patternAt] === '*') patternAt++;
  return patternAt === pattern.length;
}
