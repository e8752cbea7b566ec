import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseImageReference } from '../../src/kube/image-reference.ts';
import { EvaluationError } from '../../src/values/errors.ts';
import { fuzzOptions } from './options.ts';

const piece = fc.constantFrom('a', 'b1', 'ab', 'A', '.', '/', ':', '-', '_', '[', `@sha256:${'0'.repeat(64)}`);

test('a reference is refused, or its parts spell it', () => {
  fc.assert(
    fc.property(fc.string({ unit: piece, maxLength: 8 }), (text) => {
      let parts;
      try {
        parts = parseImageReference(text, '');
      } catch (error) {
        return void expect(error).toBeInstanceOf(EvaluationError);
      }
      const { registry, path, tag, digest } = parts;
      expect(`${registry && `${registry}/`}${path}${tag && `:${tag}`}${digest && `@${digest}`}`).toBe(text);
    }),
    fuzzOptions,
  );
});
