// This folder is `thyra apply`. It opens the inputs (`inputs.ts`), judges each subject in turn, hands the results to
// the printers in `cli/formats/apply`, and works out the exit status.
import { availableParallelism } from 'node:os';
import { judge } from '../../offline/judge.ts';
import type { ApplyFlags } from './flags.ts';
import { clearProgress, counted, showProgress } from '../terminal.ts';
import { openSession, type ApplySession } from './session.ts';

/** With fewer subjects, the run would be over before a second thread had started. */
const MIN_SUBJECTS_FOR_TWO_THREADS = 5000;
/** The second thread compiles every policy and exception again, and each takes as long as a few subjects do. */
const SUBJECTS_FOR_EACH_DOCUMENT = 3;

/** Gives the exit status. */
export async function apply(policies: readonly string[], flags: ApplyFlags): Promise<number> {
  if (process.env.THYRA_SECOND_THREAD) return (await import('./second-thread.ts')).runWorker(policies, flags);
  const session = await openSession(policies, flags);
  const { printers, run, score } = session;
  if (suitsTwoThreads(session)) await (await import('./second-thread.ts')).judgeInTwoThreads(session);
  else await judgeInOneThread(session);
  clearProgress();
  for (const printer of printers) await printer.end(score.totals);
  run.output.flush();
  return exitStatusOf(session);
}

function suitsTwoThreads({ run: { flags, offline, count = 0 }, printers }: ApplySession): boolean {
  // A second thread would repeat every call to the outside, and cannot tell whether a terminal wants colour.
  if (flags.cluster || flags.registry || process.stdout.isTTY) return false;
  const documents = offline.set.policies.length + offline.set.exceptions.length;
  return (
    count >= Math.max(MIN_SUBJECTS_FOR_TWO_THREADS, SUBJECTS_FOR_EACH_DOCUMENT * documents) &&
    printers.every(({ inTwoSteps }) => inTwoSteps) &&
    availableParallelism() > 1
  );
}

async function judgeInOneThread({ run, subjects, printers, score, tally }: ApplySession): Promise<void> {
  for await (const subject of subjects) {
    const judgement = await judge(run.offline, subject);
    const entries = tally(judgement, score);
    for (const printer of printers) await printer.add(judgement, entries);
    await run.output.drained();
    showProgress(score.judged, run.count);
  }
}

function exitStatusOf({ run: { flags }, score: { totals, beyondBaseline, judged } }: ApplySession): number {
  const failures = beyondBaseline.fail + beyondBaseline.error;
  if (flags.baseline) {
    console.error(
      `${counted(failures, 'new violation')}, and ${totals.fail + totals.error - failures} in the baseline`,
    );
  }
  if (Object.values(totals).every((total) => total === 0)) console.error('warning: no rule matched any resource');
  if (flags.showPerformance) console.error(`${counted(judged, 'resource')} in ${Math.round(performance.now())} ms`);
  if (failures > 0) return 1;
  return beyondBaseline.warn > 0 || (flags.warnNoPass && totals.pass === 0) ? (flags.warnExitCode ?? 0) : 0;
}
