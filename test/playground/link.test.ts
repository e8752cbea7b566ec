import { deflateRawSync } from 'node:zlib';
import { randomBytes } from 'node:crypto';
import { expect, test } from 'vitest';
import { fromFragment, MAX_LINK_LENGTH, toFragment } from '../../playground/page/link.ts';

const packed = (value) => deflateRawSync(JSON.stringify(value)).toString('base64url');
const input = { policy: 'a: θύρα', resource: '', old: 'b: 1', user: 'roles: []', operation: 'CREATE' };

test('a link is the state as deflated JSON', () => {
  expect(fromFragment(packed(input))).toEqual(input);
});

test('a link of format 1 opens, and its update keeps the old resource that it had', () => {
  const first = { policy: 'a: 1', resource: 'b: 2', operation: 'CREATE' };
  expect(fromFragment(packed(first))).toEqual({ ...first, old: '', user: '' });
  expect(fromFragment(packed({ ...first, operation: 'UPDATE' })).old).toBe('b: 2');
});

test('a link that is cut short, is of another shape or unpacks past the limit gives nothing', () => {
  expect(fromFragment(packed(input).slice(0, -6))).toBeUndefined();
  expect(fromFragment(packed({ ...input, policy: 1 }))).toBeUndefined();
  expect(fromFragment(packed({ ...input, operation: 'PATCH' }))).toBeUndefined();
  expect(fromFragment(packed({ ...input, policy: ' '.repeat(2 << 20) }))).toBeUndefined();
});

test('no link is made that could not be read', () => {
  expect(toFragment({ ...input, policy: randomBytes(MAX_LINK_LENGTH).toString('hex') })).toBeUndefined();
  expect(toFragment({ ...input, policy: ' '.repeat(2 << 20) })).toBeUndefined();
});
