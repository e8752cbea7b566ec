import fc from 'fast-check';
import { expect, test } from 'vitest';
import { expiryOf } from '../../src/rules/expiry.ts';
import { EvaluationError } from '../../src/values/errors.ts';
import { parseSchedule } from '../../src/values/time/schedule.ts';
import { fuzzOptions } from './options.ts';

const joined = (parts, separator, length) =>
  fc.array(fc.constantFrom(...parts), length).map((words) => words.join(separator));
const field = joined(['*', '?', '1', '7', '31', '-', '/', ',', 'MON', '@every', '1h'], '', {
  minLength: 1,
  maxLength: 2,
});

test('a schedule gives a later time or a clear error', () => {
  const schedules = fc.oneof(
    fc.string(),
    fc.array(field, { minLength: 5, maxLength: 5 }).map((fields) => fields.join(' ')),
  );
  fc.assert(
    fc.property(schedules, (text) => {
      try {
        expect(parseSchedule(text)(1e12)).toBeGreaterThan(1e12);
      } catch (error) {
        if (!(error instanceof EvaluationError)) throw error;
      }
    }),
    fuzzOptions,
  );
});

test('a ttl gives a time or nothing', () => {
  const labels = fc.oneof(
    fc.string(),
    joined(['1', '09', '2027', '-', '.', 'T', 'Z', 'd', 'ms', 'weeks', 'h'], '', { maxLength: 8 }),
  );
  fc.assert(
    fc.property(labels, (text) => !Number.isNaN(expiryOf(text, 0))),
    fuzzOptions,
  );
});
