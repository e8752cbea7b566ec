import { availableParallelism } from 'node:os';
import { judge } from '../../offline/judge.ts';
import type { ApplyFlags } from './flags.ts';
import { clearProgress, counted, showProgress } from '../terminal.ts';
import { openSession, type Session } from './session.ts';

/** Below this, a second thread has hardly started when the first has finished. */
const MIN_SHARED_SUBJECTS = 5000;

/** Gives the exit status. */
export async function apply(policies: readonly string[], flags: ApplyFlags): Promise<number> {
  if (process.env.THYRA_SECOND_THREAD) return (await import('./second-thread.ts')).assist(policies, flags);
  const session = await openSession(policies, flags);
  const { printers, run, score } = session;
  if (isShareable(session)) await (await import('./second-thread.ts')).judgeTogether(session);
  else await judgeAlone(session);
  clearProgress();
  for (const printer of printers) await printer.end(score.totals);
  run.output.flush();
  return conclude(session);
}

function isShareable({ run: { flags, count = 0 }, printers }: Session): boolean {
  // A second thread would repeat every call to the outside, and cannot tell whether a terminal wants colour.
  if (flags.cluster || flags.registry || process.stdout.isTTY) return false;
  return count >= MIN_SHARED_SUBJECTS && printers.every(({ apart }) => apart) && availableParallelism() > 1;
}

async function judgeAlone({ run, subjects, printers, score, entriesOf }: Session): Promise<void> {
  for await (const subject of subjects) {
    const judgement = await judge(run.offline, subject);
    const entries = entriesOf(judgement, score);
    for (const printer of printers) await printer.add(judgement, entries);
    await run.output.drained();
    showProgress(score.judged, run.count);
  }
}

function conclude({ run: { flags }, score: { totals, fresh, judged } }: Session): number {
  const failures = fresh.fail + fresh.error;
  if (flags.baseline) {
    console.error(
      `${counted(failures, 'new violation')}, and ${totals.fail + totals.error - failures} in the baseline`,
    );
  }
  if (Object.values(totals).every((total) => total === 0)) console.error('warning: no rule matched any resource');
  if (flags.showPerformance) console.error(`${counted(judged, 'resource')} in ${Math.round(performance.now())} ms`);
  if (failures > 0) return 1;
  return fresh.warn > 0 || (flags.warnNoPass && totals.pass === 0) ? (flags.warnExitCode ?? 0) : 0;
}
