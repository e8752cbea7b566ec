import { on } from 'node:events';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { parentPort, Worker, workerData, type MessagePort } from 'node:worker_threads';
import { judge } from '../../offline/judge.ts';
import type { ApplyFlags } from './flags.ts';
import { counted, showProgress } from '../terminal.ts';
import { addScore, emptyScore, type Score } from './score.ts';
import { openSession, type ApplyInputs, type Session } from './session.ts';

const SUBJECTS_A_SHARE = 25;
/** Enough that the second thread has more to do while the first is too busy to hear from it. */
const MAX_SHARES_AWAY = 3;
const MAX_UNPRINTED_SHARES = 8;
const MAX_YOUNG_MEBIBYTES = 12;

/** What comes of judging some subjects in a row. */
interface Share {
  readonly texts: string[];
  readonly score: Score;
}

/** Undefined is a share that failed. It is judged again in its turn, so that the first fault is the one reported. */
type Attempt = Promise<Share | undefined>;

/** Divides the subjects between this thread and another, and prints them in their order. */
export async function judgeTogether(session: Session): Promise<void> {
  const { run, printers, score } = session;
  const { count = 0 } = run;
  const print = async (start: number, attempt: Attempt): Promise<void> => {
    const { texts, score: more } = (await attempt) ?? (await judgeShare(session, start));
    for (const text of texts) printers[0]?.apart?.put(text);
    addScore(score, more);
    await run.output.drained();
    showProgress(score.judged, count);
  };
  const assistant = new Assistant(session.applyInputs);
  try {
    // Its first share is the last, so that nothing waits while it starts.
    const lastStart = (Math.ceil(count / SUBJECTS_A_SHARE) - 1) * SUBJECTS_A_SHARE;
    const last = assistant.judge(lastStart);
    const unprinted: [number, Attempt][] = [];
    for (let start = 0; start < lastStart; start += SUBJECTS_A_SHARE) {
      const isAway = assistant.hasRoom;
      const attempt = isAway ? assistant.judge(start) : judgeShare(session, start).catch(() => undefined);
      if (!isAway) await attempt.then(() => nextTurn());
      if (unprinted.push([start, attempt]) > MAX_UNPRINTED_SHARES)
        await print(...(unprinted.shift() as [number, Attempt]));
    }
    for (const [start, attempt] of unprinted) await print(start, attempt);
    await print(lastStart, last);
    if (run.flags.showPerformance) console.error(`a second thread judged ${counted(assistant.judged, 'resource')}`);
  } finally {
    assistant.dismiss();
  }
}

async function judgeShare({ run, printers, subjectsBetween, entriesOf }: Session, start: number): Promise<Share> {
  const share: Share = { texts: [], score: emptyScore() };
  for (const subject of subjectsBetween(start, start + SUBJECTS_A_SHARE)) {
    const judgement = await judge(run.offline, subject);
    share.texts.push((await printers[0]?.apart?.textOf(judgement, entriesOf(judgement, share.score))) ?? '');
  }
  return share;
}

/** The second thread, which runs the same command line. If it ends for any reason, the first does the rest alone. */
class Assistant {
  judged = 0;
  readonly #worker: Worker;
  readonly #waiting: ((share: Share | undefined) => void)[] = [];
  #hasEnded = false;

  constructor(applyInputs: ApplyInputs) {
    this.#worker = new Worker(new URL('../bin/thyra.js', import.meta.url), {
      argv: process.argv.slice(2),
      env: { ...process.env, THYRA_SECOND_THREAD: '1' },
      workerData: applyInputs,
      resourceLimits: { maxYoungGenerationSizeMb: MAX_YOUNG_MEBIBYTES },
      // It could only repeat the first thread's notes.
      stdout: true,
      stderr: true,
    });
    this.#worker.stdout.resume();
    this.#worker.stderr.resume();
    this.#worker.on('message', (share: Share) => {
      this.judged += share.score.judged;
      this.#waiting.shift()?.(share);
    });
    this.#worker.on('error', () => this.dismiss()).on('exit', () => this.dismiss());
  }

  get hasRoom(): boolean {
    return this.judged > 0 && !this.#hasEnded && this.#waiting.length < MAX_SHARES_AWAY;
  }

  judge(start: number): Attempt {
    this.#worker.postMessage(start, []);
    return new Promise((resolve) => this.#waiting.push(resolve));
  }

  dismiss(): void {
    this.#hasEnded = true;
    for (const resolve of this.#waiting.splice(0)) resolve(undefined);
    void this.#worker.terminate();
  }
}

/** What the second thread does in place of a run. */
export async function assist(policies: readonly string[], flags: ApplyFlags): Promise<number> {
  const port = parentPort as MessagePort;
  const session = await openSession(policies, flags, workerData as ApplyInputs);
  for await (const [start] of on(port, 'message')) port.postMessage(await judgeShare(session, start as number), []);
  return 0;
}
