import { expect, test } from 'vitest';
import { randomText } from '../../src/values/text/random.ts';
import { compileRegex } from '../../src/values/text/regex.ts';

test.each([
  ['a*', 'baaac', 'X', 'XbXcX'],
  ['(a)(b)?', 'ab a', '$2-$1x-${1}x$$ $', 'b--ax$ $ --ax$ $'],
  ['(?P<n>\\d+)', 'a12', '<$n$constructor>', 'a<12>'],
  ['', 'é😀', '-', '-é-😀-'],
])('replaces %j in %j with %j', (pattern, text, template, result) =>
  expect(compileRegex(pattern).replaceAll(text, template)).toBe(result),
);

test('a pattern that would backtrack for ever ends', () => {
  expect(compileRegex('^(a+)+$').test(`${'a'.repeat(5000)}!`)).toBe(false);
});

test("refuses what is not Go's syntax, and what is too large", () => {
  expect(() => compileRegex('(?=a)')).toThrow('error parsing regexp');
  expect(() => compileRegex('a'.repeat(20_000))).toThrow('limit of 16384 characters');
  expect(() => compileRegex('[ab]{1000}'.repeat(30))).toThrow('limit of 20000 instructions');
  expect(() => compileRegex('a').replaceAllLiteral('a'.repeat(100), 'b'.repeat(200_000))).toThrow('limit of 16777216');
});

test.each(['[0-9a-z]{8}', '(?:ab|c\\d+)-[^a-z]?\\.', '[[:upper:]]{2,}\\p{Greek}', '(?i)\\Qa.\\E{2}'])(
  'makes texts that %s matches',
  (pattern) => {
    for (const draw of [0, 0.4, 0.999]) {
      expect(compileRegex(`^(?:${pattern})$`).test(randomText(pattern, () => draw))).toBe(true);
    }
  },
);

test('a random text is bounded', () => {
  expect(() => randomText('((((a*)*)*)*)*', () => 0.999)).toThrow('limit of 100000 draws');
});
