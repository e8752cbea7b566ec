import { hasWildcard, matchWildcard } from '../../values/text/wildcard.ts';
import { binary, or, TRUE } from './logic.ts';
import { call, type Cel, concat, constantOf, literal, method, name, type BinaryOperator } from './tree.ts';

const DURATION = '^[-+]?(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|ms|s|m|h))+)$';

/** Returns the plainest test that says the same as a wildcard pattern. */
export function matchesWildcard(text: Cel, pattern: string): Cel {
  const known = constantOf(text);
  if (typeof known === 'string') return literal(matchWildcard(pattern, known));
  if (!hasWildcard(pattern)) return binary(text, '==', literal(pattern));
  if (/^\*+$/.test(pattern)) return TRUE;
  if (/^(?:\*+\?\**|\?\*+)$/.test(pattern)) return binary(text, '!=', literal(''));
  const [, before, core, after] = /^(\**)([^*?]+)(\**)$/.exec(pattern) ?? [];
  if (core) return method(text, before && after ? 'contains' : before ? 'endsWith' : 'startsWith', literal(core));
  return method(text, 'matches', literal(wildcardRegex(pattern)));
}

export function wildcardRegex(pattern: string): string {
  const body = pattern
    .replaceAll(/[\\^$.|+()[\]{}]/g, '\\$&')
    .replaceAll('?', '.')
    .replaceAll(/\*+/g, '.*');
  return `(?s)^${body}$`;
}

export function matchesAnyWildcard(text: Cel, patterns: readonly string[]): Cel {
  if (text.op === 'literal') return or(...patterns.map((pattern) => matchesWildcard(text, pattern)));
  const plain = [...new Set(patterns.filter((pattern) => !hasWildcard(pattern)))];
  return or(
    binary(text, 'in', literal(plain)),
    ...patterns.filter(hasWildcard).map((each) => matchesWildcard(text, each)),
  );
}

/** Matches a text against a wildcard pattern that may be known only when the policy runs. */
export function matchesGlob(text: Cel, pattern: Cel): Cel {
  const known = constantOf(pattern);
  if (typeof known === 'string') return matchesWildcard(text, known);
  const swap = (within: Cel, mark: string, by: string): Cel =>
    method(within, 'replace', literal(mark), literal(`\\E${by}\\Q`));
  // The pattern is quoted between `\Q` and `\E`, so an `\E` within it must not end the quotation.
  const quoted = swap(pattern, '\\E', '\\\\E');
  return method(
    text,
    'matches',
    concat([literal('(?s)^\\Q'), swap(swap(quoted, '*', '.*'), '?', '.'), literal('\\E$')]),
  );
}

export const isDuration = (text: Cel): Cel => method(text, 'matches', literal(DURATION));
export const isQuantity = (text: Cel): Cel => call('isQuantity', text);
export const hasType = (value: Cel, type: string): Cel => binary(call('type', value), '==', name(type));

export function compareAsDurations(left: Cel, operator: BinaryOperator, right: Cel): Cel {
  return binary(call('duration', left), operator, call('duration', right));
}

export function compareAsQuantities(left: Cel, operator: BinaryOperator, right: Cel): Cel {
  return binary(method(call('quantity', left), 'compareTo', call('quantity', right)), operator, literal(0));
}

export function isDecimal(text: Cel): Cel {
  return method(text, 'matches', literal('^[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)?$'));
}
