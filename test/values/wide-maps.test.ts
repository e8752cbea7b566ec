import { expect, test } from 'vitest';
import { copyMap, editedKeys, editMap, isUnchanged } from '../../src/values/json/wide-maps.ts';
import { newSchemaErrors } from '../../src/kube/schema-faults.ts';

test.each([3, 500])('a copy of %i keys is an ordinary map, and knows whether it was changed', (size) => {
  const text = JSON.stringify(
    Object.fromEntries([['__proto__', 'p'], ...Array.from({ length: size }, (_, at) => [`k${at}`, 'v'])]),
  );
  const source = JSON.parse(text);
  const copy = copyMap(source);
  expect([JSON.stringify(copy), Object.getPrototypeOf(copy)]).toEqual([text, Object.prototype]);
  editMap(copy, 'k1', undefined);
  expect(isUnchanged({ labels: copy }, { labels: source })).toBe(false);
  editMap(copy, 'k1', 'v');
  expect(isUnchanged({ labels: copy }, { labels: source })).toBe(true);
  editMap(copy, 'added', 1);
  expect(isUnchanged(copy, source)).toBe(false);
  expect(editedKeys(copy, { ...source })).toBeUndefined();
  expect(newSchemaErrors({ type: 'object', additionalProperties: { type: 'string' } }, source, copy)).toEqual([
    '/added: expected a string, found an integer',
  ]);
  expect(JSON.stringify(source)).toBe(text);
});
