import { failure, type Analysis, type Input } from '../protocol.ts';

const MAX_RUN_SECONDS = 20;

/** Runs the engine in a worker, so that a slow policy cannot hold up typing. Only the latest input is answered. */
export class EngineClient {
  readonly #show: (analysis: Analysis) => void;
  #worker: Worker | undefined;
  #waiting: Input | undefined;
  #deadline: ReturnType<typeof setTimeout> | undefined;

  constructor(show: (analysis: Analysis) => void) {
    this.#show = show;
  }

  run(input: Input): void {
    if (this.#deadline !== undefined) {
      this.#waiting = input;
      return;
    }
    const tooSlow = `the engine ran past the limit of ${MAX_RUN_SECONDS} seconds`;
    this.#deadline = setTimeout(() => this.#abandon(tooSlow), MAX_RUN_SECONDS * 1000);
    (this.#worker ??= this.#start()).postMessage(input);
  }

  #start(): Worker {
    const worker = new Worker('engine.js', { type: 'module' });
    worker.addEventListener('message', ({ data }: MessageEvent<Analysis>) => this.#finish(data));
    worker.addEventListener('error', () => this.#abandon('the engine did not start; is thyra playground running?'));
    return worker;
  }

  #abandon(reason: string): void {
    this.#worker?.terminate();
    this.#worker = undefined;
    this.#finish(failure(reason));
  }

  #finish(analysis: Analysis): void {
    const next = this.#waiting;
    clearTimeout(this.#deadline);
    this.#deadline = this.#waiting = undefined;
    if (next) this.run(next);
    else this.#show(analysis);
  }
}
