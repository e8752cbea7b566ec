import { LRUCache } from 'lru-cache';
import { parseDuration, SECOND } from '../../../values/time/duration.ts';
import { parseRfc3339 } from '../../../values/time.ts';
import { charge } from '../../cost.ts';
import { fail } from '../../errors.ts';
import type { Functions, Library } from '../../library.ts';
import { narrow } from '../../values/numbers.ts';
import { Duration, Timestamp } from '../../values/time.ts';
import { type Int, TypeValue } from '../../values/value.ts';
import { conversionError } from './conversions.ts';

const MAX_CACHED_ZONES = 64;
const ZONE_COST = 100;
const DAY = 86_400_000;

const zones = new LRUCache<string, Intl.DateTimeFormat>({ max: MAX_CACHED_ZONES });

function namedZone(timeZone: string): Intl.DateTimeFormat {
  let zone = zones.get(timeZone);
  if (zone) return zone;
  charge(ZONE_COST * 10);
  try {
    zone = new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset' });
  } catch {
    return fail(`unknown time zone ${timeZone}`);
  }
  zones.set(timeZone, zone);
  return zone;
}

/** Gives the seconds east of UTC for `+05:30` or a name such as `Europe/Paris`. */
function offsetIn(zone: string, milliseconds: number): number {
  if (zone === '' || zone === 'UTC') return 0;
  charge(ZONE_COST);
  const text = zone.includes(':') ? zone : (namedZone(zone).format(milliseconds).split('GMT')[1] ?? '') || '0:0';
  const [, sign, hours, minutes, seconds = 0] = /^([+-]?)(\d{1,2}):(\d{1,2})(?::(\d\d))?$/.exec(text) ?? [];
  if (hours === undefined) fail(`invalid time zone offset: ${zone}`);
  return (sign === '-' ? -1 : 1) * (Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds));
}

const TIMESTAMP_PARTS: Readonly<Record<string, (clock: Date) => number>> = {
  getFullYear: (clock) => clock.getUTCFullYear(),
  getMonth: (clock) => clock.getUTCMonth(),
  getDayOfYear: (clock) => (clock.getTime() - new Date(clock).setUTCMonth(0, 1)) / DAY,
  getDayOfMonth: (clock) => clock.getUTCDate() - 1,
  getDate: (clock) => clock.getUTCDate(),
  getDayOfWeek: (clock) => clock.getUTCDay(),
  getHours: (clock) => clock.getUTCHours(),
  getMinutes: (clock) => clock.getUTCMinutes(),
  getSeconds: (clock) => clock.getUTCSeconds(),
  getMilliseconds: (clock) => clock.getUTCMilliseconds(),
};

function partMethods([name, part]: [string, (clock: Date) => number]): [string, Functions[string]][] {
  const read = (time: Timestamp, zone = ''): number => {
    const milliseconds = time.seconds * 1000 + Number(time.nanosecond / 1_000_000n);
    return part(new Date(milliseconds + offsetIn(zone, milliseconds) * 1000));
  };
  return [
    [`<timestamp>.${name}(): int`, read],
    [`<timestamp>.${name}(string): int`, read],
  ];
}

function inUnits(unit: bigint): (duration: Duration) => Int {
  return ({ nanos }) => narrow(nanos / unit);
}

export const time: Library = {
  constants: {
    'google.protobuf.Duration': new TypeValue('google.protobuf.Duration'),
    'google.protobuf.Timestamp': new TypeValue('google.protobuf.Timestamp'),
  },
  get functions() {
    return {
      'timestamp(string): timestamp': (text: string) =>
        new Timestamp(parseRfc3339(text) ?? conversionError('string', 'google.protobuf.Timestamp')),
      'timestamp(int): timestamp': (seconds: Int) => new Timestamp({ nanos: BigInt(seconds) * SECOND, offset: 0 }),
      'timestamp(timestamp): timestamp': (same: Timestamp) => same,
      'duration(string): duration': (text: string) =>
        new Duration(parseDuration(text) ?? conversionError('string', 'google.protobuf.Duration')),
      'duration(duration): duration': (same: Duration) => same,
      'int(timestamp): int': ({ seconds }: Timestamp) => seconds,
      'int(duration): int': inUnits(1n),
      'string(timestamp): string': (value: Timestamp) => value.toPlain(),
      'string(duration): string': (value: Duration) => value.toPlain(),
      '_+_(duration, duration): duration': (a: Duration, b: Duration) => new Duration(a.nanos + b.nanos),
      '_+_(timestamp, duration): timestamp': (a: Timestamp, b: Duration) => a.plus(b.nanos),
      '_+_(duration, timestamp): timestamp': (a: Duration, b: Timestamp) => b.plus(a.nanos),
      '_-_(duration, duration): duration': (a: Duration, b: Duration) => new Duration(a.nanos - b.nanos),
      '_-_(timestamp, duration): timestamp': (a: Timestamp, b: Duration) => a.plus(-b.nanos),
      '_-_(timestamp, timestamp): duration': (a: Timestamp, b: Timestamp) => new Duration(a.nanos - b.nanos),
      '<duration>.getHours(): int': inUnits(3600n * SECOND),
      '<duration>.getMinutes(): int': inUnits(60n * SECOND),
      '<duration>.getSeconds(): int': inUnits(SECOND),
      '<duration>.getMilliseconds(): int': inUnits(1_000_000n),
      ...Object.fromEntries(Object.entries(TIMESTAMP_PARTS).flatMap(partMethods)),
    };
  },
};
