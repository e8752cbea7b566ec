import { on } from 'node:events';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { parentPort, Worker, workerData, type MessagePort } from 'node:worker_threads';
import { judge } from '../../offline/judge.ts';
import type { ApplyFlags } from './flags.ts';
import { counted, showProgress } from '../terminal.ts';
import { addScore, emptyScore, type Score } from './score.ts';
import { openSession, type ApplyInputs, type ApplySession } from './session.ts';

const BATCH_SIZE = 25;
/** The worker gets a few batches at once, so that it stays busy while the main thread is judging. */
const MAX_BATCHES_IN_WORKER = 3;
const MAX_UNPRINTED_BATCHES = 8;
const MAX_YOUNG_MEBIBYTES = 12;

/** The output and the totals of some consecutive subjects. */
interface Batch {
  readonly texts: string[];
  readonly score: Score;
}

/** A batch that fails gives undefined. It is judged again in order, so that the first error is the one reported. */
type Attempt = Promise<Batch | undefined>;

/** Divides the subjects between this thread and another, and prints them in their order. */
export async function judgeInTwoThreads(session: ApplySession): Promise<void> {
  const { run, printers, score } = session;
  const { count = 0 } = run;
  const print = async (start: number, attempt: Attempt): Promise<void> => {
    const { texts, score: more } = (await attempt) ?? (await judgeBatch(session, start));
    for (const text of texts) printers[0]?.inTwoSteps?.put(text);
    addScore(score, more);
    await run.output.drained();
    showProgress(score.judged, count);
  };
  const worker = new BatchWorker(session.applyInputs);
  try {
    // The worker begins with the last batch, so that no output waits for it to start.
    const lastStart = (Math.ceil(count / BATCH_SIZE) - 1) * BATCH_SIZE;
    const last = worker.judge(lastStart);
    const unprinted: [number, Attempt][] = [];
    for (let start = 0; start < lastStart; start += BATCH_SIZE) {
      const isInWorker = worker.hasRoom;
      const attempt = isInWorker ? worker.judge(start) : judgeBatch(session, start).catch(() => undefined);
      if (!isInWorker) await attempt.then(() => nextTurn());
      if (unprinted.push([start, attempt]) > MAX_UNPRINTED_BATCHES)
        await print(...(unprinted.shift() as [number, Attempt]));
    }
    for (const [start, attempt] of unprinted) await print(start, attempt);
    await print(lastStart, last);
    if (run.flags.showPerformance) console.error(`a second thread judged ${counted(worker.judged, 'resource')}`);
  } finally {
    worker.stop();
  }
}

async function judgeBatch({ run, printers, subjectsBetween, tally }: ApplySession, start: number): Promise<Batch> {
  const batch: Batch = { texts: [], score: emptyScore() };
  for (const subject of subjectsBetween(start, start + BATCH_SIZE)) {
    const judgement = await judge(run.offline, subject);
    batch.texts.push((await printers[0]?.inTwoSteps?.textOf(judgement, tally(judgement, batch.score))) ?? '');
  }
  return batch;
}

/** The second thread, which runs the same command line. If it ends for any reason, the first does the rest alone. */
class BatchWorker {
  judged = 0;
  readonly #worker: Worker;
  readonly #waiting: ((batch: Batch | undefined) => void)[] = [];
  #hasEnded = false;

  constructor(applyInputs: ApplyInputs) {
    this.#worker = new Worker(new URL('../bin/thyra.js', import.meta.url), {
      argv: process.argv.slice(2),
      env: { ...process.env, THYRA_SECOND_THREAD: '1' },
      workerData: applyInputs,
      resourceLimits: { maxYoungGenerationSizeMb: MAX_YOUNG_MEBIBYTES },
      // The worker's output is dropped, since it could only repeat the main thread's warnings.
      stdout: true,
      stderr: true,
    });
    this.#worker.stdout.resume();
    this.#worker.stderr.resume();
    this.#worker.on('message', (batch: Batch) => {
      this.judged += batch.score.judged;
      this.#waiting.shift()?.(batch);
    });
    this.#worker.on('error', () => this.stop()).on('exit', () => this.stop());
  }

  get hasRoom(): boolean {
    return this.judged > 0 && !this.#hasEnded && this.#waiting.length < MAX_BATCHES_IN_WORKER;
  }

  judge(start: number): Attempt {
    this.#worker.postMessage(start, []);
    return new Promise((resolve) => this.#waiting.push(resolve));
  }

  stop(): void {
    this.#hasEnded = true;
    for (const resolve of this.#waiting.splice(0)) resolve(undefined);
    void this.#worker.terminate();
  }
}

/** This runs in the worker. It judges each batch that the main thread sends. */
export async function runWorker(policies: readonly string[], flags: ApplyFlags): Promise<number> {
  const port = parentPort as MessagePort;
  const session = await openSession(policies, flags, workerData as ApplyInputs);
  for await (const [start] of on(port, 'message')) port.postMessage(await judgeBatch(session, start as number), []);
  return 0;
}
