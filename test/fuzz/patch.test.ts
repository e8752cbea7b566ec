import fc from 'fast-check';
import { expect, test } from 'vitest';
import { diff } from '../../src/values/json/diff.ts';
import { EvaluationError } from '../../src/values/errors.ts';
import { deepEqual } from '../../src/values/json.ts';
import { applyPatch } from '../../src/values/json/patch.ts';
import { fuzzOptions } from './options.ts';

const key = fc.constantFrom('a', 'name', '0', '1', '-', '-1', '__proto__', 'a/b~');
const { value } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 4 },
    fc.constantFrom(null, 1, 2, 'x', 'y'),
    fc.array(tie('value'), { maxLength: 5 }),
    fc.dictionary(key, tie('value')),
  ),
}));
const path = fc.array(key, { maxLength: 4 }).map((steps) => steps.map((step) => `/${step}`).join(''));
const op = fc.constantFrom('add', 'remove', 'replace', 'move', 'copy', 'test');

test('a diff turns one value into the other', () => {
  fc.assert(
    fc.property(value, value, (before, after) => deepEqual(applyPatch(before, diff(before, after)), after)),
    fuzzOptions,
  );
});

test('a patch does what its operations do one at a time', () => {
  const short = fc.constantFrom('/a', '/b', '/a/a', '/a/b', '/b/a', '/b/b', '/a/a/b');
  const operation = fc.record({ op, path: short, from: short, value: fc.constantFrom({}, 1) });
  fc.assert(
    fc.property(fc.array(operation, { maxLength: 20, size: 'max' }), (operations) => {
      let stepwise = {};
      const applicable = operations.filter((each) => {
        try {
          stepwise = applyPatch(stepwise, [each]);
          return true;
        } catch {
          return false;
        }
      });
      expect(applyPatch({}, applicable)).toEqual(stepwise);
    }),
    fuzzOptions,
  );
});

test('a patch applies or is refused, and never changes its input', () => {
  const patches = fc.array(fc.record({ op, path, from: path, value }), { maxLength: 3 });
  fc.assert(
    fc.property(value, patches, fc.boolean(), (root, patch, on) => {
      const text = JSON.stringify(root);
      try {
        applyPatch(root, patch, { negativeIndices: on, createParents: on, tolerateMissingOnRemove: on });
      } catch (error) {
        expect(error).toBeInstanceOf(EvaluationError);
      }
      expect(JSON.stringify(root)).toBe(text);
    }),
    fuzzOptions,
  );
});
