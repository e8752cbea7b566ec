import { expect, test } from 'vitest';
import { compileGlob } from '../../src/rules/cel/images/glob.ts';
import { matchWildcard } from '../../src/values/text/wildcard.ts';

// A matcher that backtracks would not finish these in a lifetime.
test.each(['*a', '*?a'])('a run of %s does not take exponential time', (unit) => {
  const pattern = `${unit.repeat(40)}*b*`;
  for (const matches of [(text) => matchWildcard(pattern, text), compileGlob(pattern)]) {
    expect(matches('a'.repeat(500))).toBe(false);
    expect(matches(`${'a'.repeat(500)}b`)).toBe(true);
  }
});

test('a long pattern on a long text is refused, and a short one is not', () => {
  const text = 'a'.repeat(200_000);
  expect(matchWildcard(`*?${'a'.repeat(40)}b`, text)).toBe(false);
  expect(() => matchWildcard(`*?${'a'.repeat(200)}b`, text)).toThrow('limit of 10000000 steps');
});
