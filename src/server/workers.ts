import cluster, { type Worker } from 'node:cluster';
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import type { KeyPair } from '../controllers/certificates/issue.ts';
import { mergeScrapes } from './webhook/metrics/merge.ts';
import { onStopSignal, STOP_SIGNALS, type Supervisor } from './supervisor.ts';

/** A worker that is this slow to give its metrics is left out of the scrape. */
const MAX_SCRAPE_MILLISECONDS = 5000;

type Question = { ask: 'metrics' | 'all metrics' | 'key pair'; id: number };
type Message = Question | { answer: unknown; id: number };

/** One end of the pipe between a worker and the process that started it. */
class Channel {
  readonly #worker: Worker;
  readonly #open = new Map<number, (answer: unknown) => void>();
  #lastId = 0;

  constructor(worker: Worker, answer: (ask: Question['ask']) => Promise<unknown>) {
    this.#worker = worker;
    worker.on('message', (message: Message) => {
      if ('answer' in message) this.#open.get(message.id)?.(message.answer);
      else if ('ask' in message)
        void answer(message.ask).then((given) => this.#send({ answer: given, id: message.id }));
    });
  }

  #send(message: Message): void {
    // The other end may be gone. That needs no handling here, since its exit ends the server.
    this.#worker.send(message, () => {});
  }

  ask(ask: Question['ask'], patience?: number): Promise<unknown> {
    const id = ++this.#lastId;
    let timer: NodeJS.Timeout | undefined;
    return new Promise((resolve) => {
      this.#open.set(id, resolve);
      if (patience) timer = setTimeout(resolve, patience);
      this.#send({ ask, id });
    }).finally(() => {
      clearTimeout(timer);
      this.#open.delete(id);
    });
  }
}

/** Runs several servers on the same ports. If one ends, all do, so that whatever restarts the server sees it. */
export function superviseWorkers(count: number, keyPair: () => Promise<KeyPair>): void {
  cluster.setupPrimary({ stdio: ['ignore', 'pipe', 'pipe', 'ipc'] });
  for (const stream of [process.stdout, process.stderr]) stream.setMaxListeners(0);
  const channels: Channel[] = [];
  const workers = Array.from({ length: count }, () => cluster.fork());
  const stopAll = (): void => workers.forEach((worker) => worker.process.kill('SIGTERM'));
  const allMetrics = async (): Promise<string> => {
    const texts = await Promise.all(channels.map((channel) => channel.ask('metrics', MAX_SCRAPE_MILLISECONDS)));
    return mergeScrapes(texts.map((text) => String(text ?? '')));
  };
  for (const worker of workers) {
    channels.push(new Channel(worker, (ask) => (ask === 'key pair' ? keyPair() : allMetrics())));
    relay(worker.process.stdout, process.stdout);
    relay(worker.process.stderr, process.stderr);
    worker.on('exit', (status: number | null) => {
      process.exitCode ||= status ?? 1;
      stopAll();
    });
  }
  onStopSignal(stopAll);
}

/** Copies whole lines, so that those of two workers are never mixed. A slow reader holds the worker's log back. */
function relay(from: Readable | null, to: NodeJS.WriteStream): void {
  if (!from) return;
  let hasReader = true;
  to.on('error', () => {
    hasReader = false;
    from.resume();
  });
  createInterface(from).on('line', (line) => {
    if (!hasReader || to.write(`${line}\n`) || from.isPaused()) return;
    from.pause();
    to.once('drain', () => from.resume());
  });
}

/** A worker gets its certificate, its order to stop and the other workers' metrics from the first process. */
export function joinPrimary(metrics: () => Promise<string>): Supervisor {
  const worker = cluster.worker as Worker;
  const channel = new Channel(worker, () => metrics().catch(() => ''));
  // Signals to the whole group come here twice, so only the first process takes a second one as an order to end at once.
  for (const signal of STOP_SIGNALS) process.on(signal, () => {});
  return {
    metrics: () => channel.ask('all metrics') as Promise<string>,
    keyPair: () => channel.ask('key pair') as Promise<KeyPair>,
    onStop: (stop) => void process.once('SIGTERM', stop),
  };
}
