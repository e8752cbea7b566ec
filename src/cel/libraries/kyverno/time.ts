import { formatCron, timeFromMilliseconds, truncateTime } from '../../../values/time.ts';
import type { Library } from '../../library.ts';
import { type Duration, Timestamp } from '../../values/time.ts';

export const time: Library = {
  hostFunctions: { 'time.now(): timestamp': ({ sources }) => new Timestamp(timeFromMilliseconds(sources.now())) },
  functions: {
    'time.truncate(timestamp, duration): timestamp': (at: Timestamp, step: Duration) =>
      new Timestamp(truncateTime({ nanos: at.nanos, offset: at.offset }, step.nanos)),
    'time.toCron(timestamp): string': formatCron,
  },
};
