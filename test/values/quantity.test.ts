import { expect, test } from 'vitest';
import { compareQuantities, formatQuantity, parseQuantity } from '../../src/values/quantity.ts';

test.each([
  ['1.5Gi', '1536Mi'],
  ['1000m', '1'],
  ['0.1', '100m'],
  ['+2000k', '2M'],
  ['-.5Ki', '-512'],
  ['1.1Ki', '1126400m'],
  ['12e6', '12e6'],
  ['1E', '1E'],
  ['0.0000000001', '1n'],
  ['-0Mi', '0'],
  ['100Ei', '9223372036854775807'],
])('%s is written %s', (text, canonical) => expect(formatQuantity(parseQuantity(text))).toBe(canonical));

test.each(['', 'Mi', '1K', '1 ', '1mi', '1.2.3', '1e', '1e1001', '1e-99999999999', '1'.repeat(1001)])(
  'refuses bad quantity %#',
  (text) => expect(parseQuantity(text)).toBeUndefined(),
);

test.each([
  ['1Gi', '1024Mi', 0],
  ['1G', '1Gi', -1],
  ['9007199254740993', '9007199254740992', 1],
])('%s against %s is %i', (left, right, order) =>
  expect(compareQuantities(parseQuantity(left), parseQuantity(right))).toBe(order),
);
