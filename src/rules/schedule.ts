import type { Site } from '../runtime/site.ts';
import { messageOf } from '../values/errors.ts';
import { parseSchedule, type Schedule } from '../values/time/schedule.ts';

/** The schedule of a cleanup policy in either language. */
export function compileSchedule(text: string, site: Site): Schedule {
  try {
    return parseSchedule(text);
  } catch (error) {
    site.error(messageOf(error));
    return () => Infinity;
  }
}
