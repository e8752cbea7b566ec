export const MAX_QUEUE_MILLISECONDS = 500;
/** A burst that ends sooner than this is never refused, since its pace is not known yet. */
const GRACE_MILLISECONDS = 100;
const BATCH_SIZE = 16;
/**
 * Judging stops after a slice, and the review at hand, so that the sockets get a turn. A slice is as long as their last
 * turn was, so that refusing a flood cannot take all the time.
 */
const MIN_SLICE_MILLISECONDS = 2;
const MAX_SLICE_MILLISECONDS = 50;
/** Node accepts one connection a turn. Judging waits this long for the rest, or they would queue unseen in the kernel. */
const MAX_ACCEPTING_MILLISECONDS = 10;
/** It also waits this many turns. On a busy server one turn outlasts that time, and the queue would then never fill. */
const MIN_ACCEPTING_TURNS = 8;

/** A job judges one review. If the answer is ready, it returns a function that sends it. Neither may throw. */
export type ReviewJob = () => (() => void) | undefined;

/** The reviews that wait for their verdict, and how long a new one would wait. */
export class ReviewQueue {
  readonly #jobs: ReviewJob[] = [];
  #isScheduled = false;
  #hasAccepted = false;
  #acceptingTurns = 0;
  #lastEmpty = 0;
  /** The end of the last slice, or the start of the first. */
  #since = 0;
  /** Milliseconds from one verdict to the next since the queue was last empty, with all that the process does between them. */
  #pace = 0;

  get isFull(): boolean {
    return (
      this.#jobs.length * this.#pace > MAX_QUEUE_MILLISECONDS && this.#since - this.#lastEmpty > GRACE_MILLISECONDS
    );
  }

  add(job: ReviewJob): void {
    this.#jobs.push(job);
    if (this.#isScheduled) return;
    this.#isScheduled = true;
    this.#pace = 0;
    this.#lastEmpty = this.#since = performance.now();
    setImmediate(this.#turn);
  }

  noteConnection(): void {
    this.#hasAccepted = true;
  }

  readonly #turn = (): void => {
    const now = performance.now();
    const away = now - this.#since;
    const slice = Math.min(Math.max(away, MIN_SLICE_MILLISECONDS), MAX_SLICE_MILLISECONDS);
    const mayWait = away <= MAX_ACCEPTING_MILLISECONDS || this.#acceptingTurns < MIN_ACCEPTING_TURNS;
    this.#acceptingTurns = this.#hasAccepted && mayWait ? this.#acceptingTurns + 1 : 0;
    if (this.#acceptingTurns === 0) this.#judgeUntil(now + slice);
    this.#hasAccepted = false;
    this.#isScheduled = this.#jobs.length > 0;
    if (this.#isScheduled) setImmediate(this.#turn);
  };

  /** Answers are sent in batches, since TLS and the kernel push the policies out of the processor's caches. */
  #judgeUntil(end: number): void {
    let isDue = false;
    while (!isDue && this.#jobs.length > 0) {
      const senders: ReturnType<ReviewJob>[] = [];
      while (!isDue && senders.length < BATCH_SIZE && this.#jobs.length > 0) {
        senders.push(this.#jobs.shift()?.());
        isDue = performance.now() >= end;
      }
      for (const send of senders) send?.();
      this.#keepPace(senders.length);
    }
  }

  /** The pace is a running mean. One slow review is no overload, so a sample counts for a few times the mean at most. */
  #keepPace(count: number): void {
    const now = performance.now();
    const sample = Math.min((now - this.#since) / count, 4 * this.#pace + 4);
    this.#pace += (sample - this.#pace) / 8;
    this.#since = now;
  }
}
