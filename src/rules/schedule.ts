import type { SourceLocation } from '../runtime/source-location.ts';
import { messageOf } from '../values/errors.ts';
import { parseSchedule, type Schedule } from '../values/time/schedule.ts';

/** The schedule of a cleanup policy in either language. */
export function compileSchedule(text: string, location: SourceLocation): Schedule {
  try {
    return parseSchedule(text);
  } catch (error) {
    location.error(messageOf(error));
    return () => Infinity;
  }
}
