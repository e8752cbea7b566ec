import fc from 'fast-check';
import { expect, test } from 'vitest';
import { splitPlaceholders } from '../../src/rules/cel/generate/placeholders.ts';
import { EvaluationError } from '../../src/values/errors.ts';
import { fuzzOptions } from './options.ts';

const textOf = (...units) => fc.string({ unit: fc.constantFrom(...units) });

test('any text gives pieces that are not empty, or a clear error', () => {
  fc.assert(
    fc.property(textOf('((', '))', '(', ')', '\\', '"', "'", ' ', 'a'), (text) => {
      let pieces;
      try {
        pieces = splitPlaceholders(text);
      } catch (error) {
        return error instanceof EvaluationError;
      }
      return pieces.every((piece) => (piece.expression ?? piece) !== '');
    }),
    fuzzOptions,
  );
});

test('a string literal within a placeholder may hold anything', () => {
  fc.assert(
    fc.property(textOf('((', '))', '\\', '"', "'", 'a'), (content) => {
      const expression = `f(${JSON.stringify(content)})`;
      expect(splitPlaceholders(`a(( ${expression} ))b`)).toEqual(['a', { expression }, 'b']);
    }),
    fuzzOptions,
  );
});
