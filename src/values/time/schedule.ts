import { Cron } from 'croner';
import { parseDuration } from './duration.ts';
import { EvaluationError, messageOf } from '../errors.ts';

/** The first time after the given one, in milliseconds since the epoch. Infinity if there is none. */
export type Schedule = (after: number) => number;

/** A CronJob's syntax: five fields or a name such as `@daily`, in UTC unless `CRON_TZ=` leads, or `@every 90s`. */
export function parseSchedule(text: string): Schedule {
  const [, timezone = 'UTC', pattern = ''] = /^(?:(?:CRON_)?TZ=(\S+) )?(.*)$/s.exec(text.trim()) ?? [];
  const refuse = (reason: string): never => {
    throw new EvaluationError(`the schedule "${text}" is not in proper cron format: ${reason}`);
  };
  if (pattern.startsWith('@every ')) {
    const nanoseconds = parseDuration(pattern.slice('@every '.length)) ?? refuse('@every takes a duration');
    return (after) => after + Math.max(Number(nanoseconds) / 1e6, 1000);
  }
  if (!pattern.startsWith('@') && pattern.trim().split(/\s+/).length !== 5) refuse('it must have five fields');
  if (pattern.includes(':')) refuse('it cannot hold a time of day');
  try {
    const cron = new Cron(pattern.replaceAll('?', '*'), { timezone, sloppyRanges: true });
    // An unknown time zone shows only when a time is asked for.
    cron.nextRun(new Date(0));
    return (after) => cron.nextRun(new Date(after))?.getTime() ?? Infinity;
  } catch (error) {
    return refuse(messageOf(error));
  }
}
