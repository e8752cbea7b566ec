import fc from 'fast-check';
import { expect, test } from 'vitest';
import { deepEqual } from '../../src/values/json.ts';
import { diff } from '../../src/values/json/diff.ts';
import { applyPatch } from '../../src/values/json/patch.ts';
import { copyMap, editedKeys, editMap, isUnchanged, withPlainMaps } from '../../src/values/json/wide-maps.ts';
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

const wide = () => Object.fromEntries(Array.from({ length: 120 }, (_, at) => [`k${at}`, 'v']));

test('copies of copies keep their own contents, whichever of them is edited later', () => {
  const key = fc.constantFrom('k0', 'k1', 'new', 'other', '7', '__proto__', 'constructor');
  const edits = fc.array(fc.tuple(key, fc.constantFrom('v', 'w', null, undefined)), { maxLength: 3 });
  fc.assert(
    fc.property(fc.array(fc.tuple(fc.nat(3), edits), { maxLength: 8 }), (steps) => {
      const [maps, models] = [[wide()], [wide()]];
      for (const [back, changes] of steps) {
        const [copy, model] = [copyMap(maps[back] ?? maps[0]), { ...(models[back] ?? models[0]) }];
        for (const map of [copy, model]) for (const [name, value] of changes) editMap(map, name, value);
        maps.unshift(copy);
        models.unshift(model);
      }
      for (const [at, map] of maps.entries()) {
        expect(deepEqual(map, models[at]) && deepEqual(models[at], map)).toBe(true);
        expect(isUnchanged(maps[0], map)).toBe(deepEqual(models[0], models[at]));
        expect(deepEqual(applyPatch(models[0], diff(maps[0], map)), models[at])).toBe(true);
        expect(deepEqual(applyPatch(models[at], diff(map, maps[0])), models[0])).toBe(true);
      }
    }),
    { numRuns: 100, seed: 1 },
  );
});

test('a copy within a value is made plain for another thread, and the rest is shared', () => {
  const labels = copyMap(wide());
  editMap(labels, 'inner', copyMap(labels));
  const value = { items: [{ labels }], spec: { replicas: NaN }, body: new Uint8Array(1) };
  const plain = withPlainMaps(value);
  expect(structuredClone(plain).items).toEqual([{ labels: { ...wide(), inner: wide() } }]);
  expect([plain.spec === value.spec, plain.body === value.body]).toEqual([true, true]);
});
