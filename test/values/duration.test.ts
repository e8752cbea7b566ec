import { expect, test } from 'vitest';
import { formatDuration, parseDuration } from '../../src/values/time/duration.ts';

test.each([
  ['0', '0s'],
  ['90m', '1h30m0s'],
  ['-1.5s', '-1.5s'],
  ['.5ms1ns', '500.001µs'],
  ['1us', '1µs'],
  ['9223372036854775807ns', '2562047h47m16.854775807s'],
])('%s is written %s', (text, canonical) => expect(formatDuration(parseDuration(text))).toBe(canonical));

test.each(['', '-', '1', '1d', 's', '.s', '1h 1m', '1h1', '9223372036854775808ns'])('refuses %j', (text) =>
  expect(parseDuration(text)).toBeUndefined(),
);
