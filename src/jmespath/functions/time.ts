import { formatDuration, parseDuration, SECOND } from '../../values/time/duration.ts';
import { EvaluationError } from '../../values/errors.ts';
import { parseTimeLayout } from '../../values/time/layout.ts';
import {
  formatCron,
  formatRfc3339,
  parseRfc3339,
  type Time,
  timeFromMilliseconds,
  truncateTime,
} from '../../values/time.ts';
import type { QueryState } from '../run.ts';
import { define } from './definition.ts';

const RFC_3339_LAYOUT = '2006-01-02T15:04:05Z07:00';
const INTEGER = /^[+-]?\d{1,19}$/;
const LONGEST_DURATION = 2n ** 63n - 1n;

export const timeFunctions = [
  define('time_now', [], 'string', 'the present time, in RFC 3339', (run) => formatRfc3339(now(run))),
  define('time_now_utc', [], 'string', 'the present time in UTC, in RFC 3339', (run) => formatRfc3339(now(run))),
  define('time_utc', ['string'], 'string', 'the same instant in UTC', (time) =>
    formatRfc3339({ ...read(time), offset: 0 }),
  ),
  define('time_to_cron', ['string'], 'string', 'the cron schedule of a time', (time) => formatCron(read(time))),
  define(
    'time_parse',
    ['string', 'string'],
    'string',
    'reads the second argument by a Go layout, or as seconds since 1970 if the layout is a number',
    (layout, text) => formatRfc3339(INTEGER.test(layout) ? readEpoch(text) : parseTimeLayout(layout, text)),
  ),
  define('time_add', ['string', 'string'], 'string', 'a time plus a duration', (text, duration) => {
    const { nanos, offset } = read(text);
    return formatRfc3339({ nanos: nanos + readDuration(duration), offset });
  }),
  define(
    'time_truncate',
    ['string', 'string'],
    'string',
    'rounds a time down to a multiple of a duration',
    (time, step) => formatRfc3339(truncateTime(read(time), readDuration(step))),
  ),
  define('time_diff', ['string', 'string'], 'string', 'the duration from the first time to the second', (start, end) =>
    between(read(start), read(end)),
  ),
  define(
    'time_since',
    ['string', 'string', 'string'],
    'string',
    'given a Go layout (empty for RFC 3339), the duration from one time to another (empty for now)',
    (layout, start, end, run) => between(read(start, layout), end === '' ? now(run) : read(end, layout)),
  ),
  define(
    'time_before',
    ['string', 'string'],
    'bool',
    'whether the first time is earlier',
    (left, right) => read(left).nanos < read(right).nanos,
  ),
  define(
    'time_after',
    ['string', 'string'],
    'bool',
    'whether the first time is later',
    (left, right) => read(left).nanos > read(right).nanos,
  ),
  define(
    'time_between',
    ['string', 'string', 'string'],
    'bool',
    'whether the first time is after the second and before the third',
    (text, startText, endText) => {
      const [time, start, end] = [read(text), read(startText), read(endText)];
      return time.nanos > start.nanos && time.nanos < end.nanos;
    },
  ),
];

function now(run: QueryState): Time {
  return timeFromMilliseconds(run.environment.now());
}

function read(text: string, layout = ''): Time {
  // The slower reader words the error.
  return (layout === '' ? parseRfc3339(text) : undefined) ?? parseTimeLayout(layout || RFC_3339_LAYOUT, text);
}

function readEpoch(text: string): Time {
  if (!INTEGER.test(text)) throw new EvaluationError(`parsing ${JSON.stringify(text)}: not a number of seconds`);
  return { nanos: BigInt(text) * SECOND, offset: 0 };
}

function readDuration(text: string): bigint {
  const duration = parseDuration(text);
  if (duration === undefined) throw new EvaluationError(`time: invalid duration ${JSON.stringify(text)}`);
  return duration;
}

/** Stops at the longest duration there is, so that the result can always be read back. */
function between(start: Time, end: Time): string {
  const nanos = end.nanos - start.nanos;
  if (nanos > LONGEST_DURATION) return formatDuration(LONGEST_DURATION);
  return formatDuration(nanos < -LONGEST_DURATION ? -LONGEST_DURATION - 1n : nanos);
}
