import { failure, type Answer, type Input } from '../protocol.ts';

const MAX_RUN_SECONDS = 20;

/** Runs the engine in a worker, so that a slow policy cannot hold up typing. Only the latest input is answered. */
export class WorkerClient {
  readonly #script: string;
  readonly #show: (answer: Answer) => void;
  #worker: Worker | undefined;
  #waiting: Input | undefined;
  #isWanted = false;
  #deadline: ReturnType<typeof setTimeout> | undefined;

  constructor(script: string, show: (answer: Answer) => void) {
    this.#script = script;
    this.#show = show;
  }

  run(input: Input): void {
    if (this.#deadline !== undefined) {
      this.#waiting = input;
      return;
    }
    this.#isWanted = true;
    const tooSlow = `the engine ran past the limit of ${MAX_RUN_SECONDS} seconds`;
    this.#deadline = setTimeout(() => this.#abandon(tooSlow), MAX_RUN_SECONDS * 1000);
    (this.#worker ??= this.#start()).postMessage(input);
  }

  /** The text has changed, so no answer that is under way may be shown. */
  discard(): void {
    this.#isWanted = false;
    this.#waiting = undefined;
  }

  #start(): Worker {
    const worker = new Worker(this.#script, { type: 'module' });
    worker.addEventListener('message', ({ data }: MessageEvent<Answer>) => this.#finish(data));
    worker.addEventListener('error', () => this.#abandon('the engine did not start; is thyra playground running?'));
    return worker;
  }

  #abandon(reason: string): void {
    this.#worker?.terminate();
    this.#worker = undefined;
    this.#finish(failure(reason));
  }

  #finish(answer: Answer): void {
    const next = this.#waiting;
    clearTimeout(this.#deadline);
    this.#deadline = this.#waiting = undefined;
    if (next) this.run(next);
    else if (this.#isWanted) this.#show(answer);
  }
}
