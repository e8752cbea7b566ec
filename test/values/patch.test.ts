import { describe, expect, test } from 'vitest';
import { diff } from '../../src/values/json/diff.ts';
import { applyPatch, toPatchOperations } from '../../src/values/json/patch.ts';

const lenient = { negativeIndices: true, createParents: true, tolerateMissingOnRemove: true };
const start = { list: [1, 2, 3], map: { 'a/b': 1 }, none: null };

describe('applyPatch', () => {
  test.each([
    [{ op: 'add', path: '/list/1', value: 9 }, { list: [1, 9, 2, 3] }],
    [{ op: 'add', path: '/list/-', value: 9 }, { list: [1, 2, 3, 9] }],
    [{ op: 'remove', path: '/map/a~1b' }, { map: {} }],
    [{ op: 'replace', path: '/none', value: 1 }, { none: 1 }],
    [{ op: 'move', from: '/list/0', path: '/list/2' }, { list: [2, 3, 1] }],
    [{ op: 'copy', from: '/none', path: '/other' }, { other: null }],
    [{ op: 'test', path: '/absent', value: null }, {}],
  ])('%j', (operation, change) => expect(applyPatch(start, [operation])).toEqual({ ...start, ...change }));

  test.each([
    [{ op: 'add', path: '/list/-1', value: 9 }, { list: [1, 2, 3, 9] }],
    [{ op: 'remove', path: '/list/-1' }, { list: [1, 2] }],
    [{ op: 'replace', path: '/list/-3', value: 9 }, { list: [9, 2, 3] }],
    [{ op: 'remove', path: '/absent/key' }, {}],
    [{ op: 'add', path: '/none/a/-', value: 9 }, { none: { a: [9] } }],
    [{ op: 'add', path: '/new/-1/a/-1', value: 9 }, { new: [{ a: [9] }] }],
    [{ op: 'add', path: '/new/1/a', value: 9 }, { new: [null, { a: 9 }] }],
  ])('only when lenient: %j', (operation, change) => {
    expect(applyPatch(start, [operation], lenient)).toEqual({ ...start, ...change });
    expect(() => applyPatch(start, [operation])).toThrow('does not apply');
  });

  test.each([
    [{ op: 'replace', path: '/absent', value: 1 }, 'doc is missing path: /absent'],
    [{ op: 'add', path: '/list/5', value: 1 }, 'does not apply'],
    [{ op: 'add', path: 'list', value: 1 }, 'must start with'],
    [{ op: 'add', path: '/new/999999999', value: 1 }, 'limit of 1000'],
    [{ op: 'test', path: '/list/0', value: 2 }, 'test failed'],
    [{ op: 'move', from: '/map', path: '/map/x' }, 'into itself'],
  ])('refuses %j', (operation, cause) => expect(() => applyPatch(start, [operation], lenient)).toThrow(cause));

  test('shares what it does not change, and treats __proto__ as a key', () => {
    const patched = applyPatch(start, [{ op: 'add', path: '/map/__proto__/x', value: 1 }], lenient);
    expect(patched.list).toBe(start.list);
    expect(JSON.stringify(patched.map)).toBe('{"a/b":1,"__proto__":{"x":1}}');
    expect(start.map).toEqual({ 'a/b': 1 });
    expect({}.x).toBeUndefined();
  });

  test('bounds copies that double the value', () => {
    const doubling = Array.from({ length: 60 }, () => ({ op: 'copy', from: '/list', path: '/list/-' }));
    expect(() => applyPatch(start, doubling)).toThrow('limit of 1000000');
  });

  test('can let replace set a missing key', () => {
    expect(applyPatch({}, [{ op: 'replace', path: '/a', value: 1 }], { replaceMissingKey: true })).toEqual({ a: 1 });
  });

  test('checks the shape of operations', () => {
    expect(() => toPatchOperations([{ op: 'add', path: '/a' }])).toThrow('missing value');
    expect(() => toPatchOperations([{ op: 'ad', path: '/a' }])).toThrow('op must be');
  });
});

test('diff lines up list items', () => {
  expect(diff([{ name: 'a' }, { name: 'b' }], [{ name: 'new' }, { name: 'a', x: 1 }, { name: 'b' }])).toEqual([
    { op: 'add', path: '/0', value: { name: 'new' } },
    { op: 'add', path: '/1/x', value: 1 },
  ]);
  expect(diff({ a: [1, 2, 3] }, { a: [1, 3] })).toEqual([{ op: 'remove', path: '/a/1' }]);
});
