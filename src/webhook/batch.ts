const BATCH_SIZE = 16;
/** An answer is held for its batch no longer than this, plus the one review that is then being judged. */
const MAX_HOLD_MILLISECONDS = 2;

/** Judges one review, and gives what sends its answer if that is ready. Neither may throw. */
export type Job = () => (() => void) | undefined;

/**
 * Judges the reviews that arrived together one after another, and then sends their answers. TLS and the kernel push
 * the policies out of the processor's caches, so to alternate between the two is much slower.
 */
export class Batch {
  #jobs: Job[] = [];
  #isScheduled = false;

  add(job: Job): void {
    if (this.#jobs.push(job) >= BATCH_SIZE) return this.#run();
    if (this.#isScheduled) return;
    this.#isScheduled = true;
    setImmediate(() => {
      this.#isScheduled = false;
      this.#run();
    });
  }

  #run(): void {
    const jobs = this.#jobs;
    this.#jobs = [];
    const senders: ReturnType<Job>[] = [];
    let heldSince = performance.now();
    for (const job of jobs) {
      senders.push(job());
      if (job !== jobs.at(-1) && performance.now() - heldSince < MAX_HOLD_MILLISECONDS) continue;
      for (const send of senders.splice(0)) send?.();
      heldSince = performance.now();
    }
  }
}
