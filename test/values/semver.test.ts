import { expect, test } from 'vitest';
import { compareVersions, parseVersion, parseVersionRange } from '../../src/values/semver.ts';

test('orders versions', () => {
  const rising = ['1.0.0-2', '1.0.0-11', '1.0.0-a', '1.0.0-a.1', '1.0.0-a.b', '1.0.0+x', '1.2.0', '1.10.0'].map(
    parseVersion,
  );
  for (const [i, left] of rising.entries()) {
    for (const [j, right] of rising.entries()) expect(compareVersions(left, right)).toBe(Math.sign(i - j));
  }
});

test.each(['v1.2.3', '1.2', '01.2.3', '1.2.3-01', '1.2.3-a..b', '1.2.3+'])('%s is no version', (text) =>
  expect(parseVersion(text)).toBeUndefined(),
);

test.each([
  ['>=1.2.0 <2.0.0', true],
  ['> 1.2.3', false],
  ['<1.0.0 || 1.2.x', true],
  ['1.x.x', true],
  ['!=1.1.x', true],
  ['>1.x', false],
  ['~1.2.0', undefined],
  ['1.2.3 ||', undefined],
])('1.2.3 in %s is %s', (range, verdict) => expect(parseVersionRange(range)?.(parseVersion('1.2.3'))).toBe(verdict));
