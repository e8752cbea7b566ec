import { SECOND } from './time/duration.ts';
import { EvaluationError } from './errors.ts';

/** An instant, and the offset in which it was written. */
export interface Time {
  /** The time since the start of 1970 in UTC. */
  readonly nanos: bigint;
  /** Seconds east of UTC. */
  readonly offset: number;
}

/** A reading of a calendar and clock. Months and days count from 1. */
export interface TimeFields {
  year: number;
  month: number;
  day: number;
  hour: number;
  minute: number;
  second: number;
  nanosecond: number;
  offset: number;
}

const RFC_3339 = /^(\d{4})-(\d\d)-(\d\d)T(\d\d?):(\d\d):(\d\d)(?:[.,](\d+))?(?:Z|([+-])([01]\d|2[0-4]):([0-5]\d|60))$/;
const YEAR_ONE = -62_135_596_800n * SECOND;

export function parseRfc3339(text: string): Time | undefined {
  const match = RFC_3339.exec(text);
  if (!match) return undefined;
  const field = (group: number): number => Number(match[group] ?? 0);
  const offset = field(9) * 3600 + field(10) * 60;
  return timeFromFields({
    year: field(1),
    month: field(2),
    day: field(3),
    hour: field(4),
    minute: field(5),
    second: field(6),
    nanosecond: fractionToNanoseconds(match[7] ?? ''),
    offset: match[8] === '-' ? 0 - offset : offset,
  });
}

export function fractionToNanoseconds(digits: string): number {
  return Number(digits.slice(0, 9).padEnd(9, '0'));
}

/** Gives undefined if a field is out of range, as on 30 February. */
export function timeFromFields(fields: TimeFields): Time | undefined {
  const { year, month, day, hour, minute, second, nanosecond, offset } = fields;
  const date = new Date(0);
  date.setUTCFullYear(year, month - 1, day);
  if (date.getUTCMonth() !== month - 1 || date.getUTCDate() !== day) return undefined;
  if (hour > 23 || minute > 59 || second > 59) return undefined;
  const seconds = date.setUTCHours(hour, minute, second) / 1000 - offset;
  return { nanos: BigInt(seconds) * SECOND + BigInt(nanosecond), offset };
}

export function timeFromMilliseconds(milliseconds: number): Time {
  return { nanos: BigInt(Math.floor(milliseconds)) * 1_000_000n, offset: 0 };
}

/** Formats the time in whole seconds, in its own offset. */
export function formatRfc3339(time: Time): string {
  const clock = wallClock(time).toISOString().slice(0, -'.000Z'.length);
  if (time.offset === 0) return `${clock}Z`;
  const minutes = Math.trunc(Math.abs(time.offset) / 60);
  const zone = [Math.trunc(minutes / 60), minutes % 60].map((part) => String(part).padStart(2, '0')).join(':');
  return `${clock}${time.offset < 0 ? '-' : '+'}${zone}`;
}

/** The cron schedule that fires at this minute. */
export function formatCron(time: Time): string {
  const date = wallClock(time);
  return [date.getUTCMinutes(), date.getUTCHours(), date.getUTCDate(), date.getUTCMonth() + 1, date.getUTCDay()].join(
    ' ',
  );
}

/** Rounds down to a multiple of the step, counted from the year 1 as Go does. */
export function truncateTime(time: Time, step: bigint): Time {
  return step <= 0n ? time : { ...time, nanos: time.nanos - floorRemainder(time.nanos - YEAR_ONE, step) };
}

/** A date whose UTC fields are what a clock in the time's offset shows. */
function wallClock({ nanos, offset }: Time): Date {
  const date = new Date((Number((nanos - floorRemainder(nanos, SECOND)) / SECOND) + offset) * 1000);
  if (Number.isNaN(date.getTime())) throw new EvaluationError('the time is out of range');
  return date;
}

function floorRemainder(value: bigint, divisor: bigint): bigint {
  return ((value % divisor) + divisor) % divisor;
}
