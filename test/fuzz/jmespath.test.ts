import fc from 'fast-check';
import { expect, test } from 'vitest';
import { compileJmesPath } from '../../src/jmespath/compile.ts';
import { FUNCTIONS } from '../../src/jmespath/functions/index.ts';
import { EvaluationError } from '../../src/values/errors.ts';
import { fuzzOptions } from './options.ts';

function answersOrRefuses(text, data) {
  let result;
  try {
    result = compileJmesPath(text).run(data, { now: () => 0, random: () => 0.5 });
  } catch (error) {
    if (error instanceof EvaluationError) return;
    throw error;
  }
  expect(isJson(result)).toBe(true);
}

function isJson(value) {
  if (typeof value === 'object') return Object.values(value ?? {}).every(isJson);
  return Number.isFinite(value) || ['string', 'boolean', 'bigint'].includes(typeof value);
}

const data = fc.jsonValue({ maxDepth: 3 }).map((value) => ({ a: value, b: [{ a: 1 }, value] }));
const token = fc.constantFrom(
  ..."a b . . [ ] [] [? [*] * | || && ! == < ( ) { } : , @ & 0 -1 `1` 'x' \"a\" ` ' length(".split(' '),
);

test('any run of tokens gives JSON or a clear error', () => {
  const text = fc.oneof(
    fc.array(token, { maxLength: 8 }).map((tokens) => tokens.join('')),
    fc.string({ unit: 'binary' }),
  );
  fc.assert(fc.property(text, data, answersOrRefuses), { ...fuzzOptions, numRuns: fuzzOptions.numRuns * 10 });
});

test('any call gives JSON or a clear error', () => {
  const texts = fc.oneof(
    fc.string(),
    fc.constantFrom('', '1Gi', '1e999', '0', '1h', '2006', '9999999999999999999', '2024-01-01T00:00:00Z', '1.x', 'a*'),
  );
  const numbers = fc.oneof(fc.integer({ min: -3, max: 3 }), fc.double({ noNaN: true, noDefaultInfinity: true }));
  const any = fc.oneof(texts, numbers, fc.array(fc.oneof(texts, numbers)), fc.dictionary(texts, numbers));
  const calls = [...FUNCTIONS.values()].map(({ name, parameters }) =>
    fc.tuple(
      fc.constant(`${name}(${parameters.map((type, at) => (type === 'expref' ? '&@' : `@[${at}]`)).join(', ')})`),
      fc.tuple(...parameters.map((type) => ({ string: texts, number: numbers })[type] ?? any)),
    ),
  );
  fc.assert(
    fc.property(fc.oneof(...calls), ([text, args]) => answersOrRefuses(text, args)),
    { ...fuzzOptions, numRuns: fuzzOptions.numRuns * 10 },
  );
});
