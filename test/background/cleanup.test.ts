import { expect, test } from 'vitest';
import { expiryOf } from '../../src/rules/expiry.ts';
import { parseSchedule } from '../../src/values/time/schedule.ts';

const START = Date.parse('2027-01-01T00:00:00Z');
const shown = (time) => (time === undefined ? undefined : new Date(time).toISOString().slice(0, 19));

test.each([
  ['90s', '2027-01-01T00:01:30'],
  ['1.5h', '2027-01-01T01:30:00'],
  ['1d12h', '2027-01-02T12:00:00'],
  ['2weeks', '2027-01-15T00:00:00'],
  ['2027-03-04', '2027-03-04T00:00:00'],
  ['2027-03-04T050607Z', '2027-03-04T05:06:07'],
  ['2027-02-30', undefined],
  ['10ay', undefined],
  ['30', undefined],
  ['', undefined],
])('the ttl "%s"', (ttl, expected) => expect(shown(expiryOf(ttl, START))).toBe(expected));

test.each([
  ['*/5 * * * *', '2027-01-01T00:05:00'],
  ['5/20 3 ? * MON', '2027-01-04T03:05:00'],
  ['0 0 13 * 6', '2027-01-02T00:00:00'],
  ['@daily', '2027-01-02T00:00:00'],
  ['@every 90s', '2027-01-01T00:01:30'],
  ['CRON_TZ=Asia/Tokyo 0 10 * * *', '2027-01-01T01:00:00'],
])('the schedule "%s"', (text, expected) => expect(shown(parseSchedule(text)(START))).toBe(expected));

test.each(['', '* * * * * *', '61 * * * *', '@every day', '@sometimes', 'TZ=Nowhere * * * * *'])(
  '"%s" is no schedule',
  (text) => expect(() => parseSchedule(text)).toThrow('not in proper cron format'),
);
