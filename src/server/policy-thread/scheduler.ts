// The server judges reviews on its main thread. A policy that is costly on one request, such as a regular expression
// over a huge annotation, is run on a second thread, so that other reviews go on. `engine/pacer.ts` decides when.
import { setImmediate } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import { MissingEntryError, NotGivenError, type Ports } from '../../runtime/ports.ts';
import type { PolicyJob, JobResult, Scheduler } from '../../runtime/scheduler.ts';
import { messageOf } from '../../values/errors.ts';
import type { FromThread, PortPath, Task, TaskResults, ToThread, Verdict } from './messages.ts';

/** Each job holds a copy of its request, and may take five seconds. */
const MAX_JOBS = 16;
const MAX_HEAP_MEBIBYTES = 512;
const IDLE_MILLISECONDS = 60_000;

/** The thread has these of its own. */
const LOCAL_PORTS = new Set(['now', 'random', 'discovery', 'scheduler']);

interface Pending {
  readonly ports: Ports;
  readonly onVerdict: ((verdict: Verdict) => void) | undefined;
  resolve(result: TaskResults[Task['type']]): void;
  reject(error: Error): void;
}

export function cpuTime(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

/** The thread starts with the first task, and ends when it has been idle for a while. */
export class PolicyThread {
  readonly #pending = new Map<number, Pending>();
  #worker: Worker | undefined;
  #idle: NodeJS.Timeout | undefined;
  #lastId = 0;

  get openTasks(): number {
    return this.#pending.size;
  }

  run<T extends Task>(task: T, ports: Ports, onVerdict?: Pending['onVerdict']): Promise<TaskResults[T['type']]> {
    return new Promise((resolve, reject) => {
      const id = ++this.#lastId;
      const kinds = ports.discovery().resources;
      (this.#worker ??= this.#start()).postMessage({
        type: 'task',
        id,
        task,
        ports: pathsOf(ports),
        isPartial: ports.isPartial ?? false,
        kinds,
      } satisfies ToThread);
      clearTimeout(this.#idle);
      this.#pending.set(id, { ports, onVerdict, resolve: resolve as Pending['resolve'], reject });
    });
  }

  #start(): Worker {
    const worker = new Worker(new URL('../bin/thyra.js', import.meta.url), {
      argv: ['--policy-thread'],
      resourceLimits: { maxOldGenerationSizeMb: MAX_HEAP_MEBIBYTES },
    });
    const end = (cause: unknown): void => {
      if (this.#worker !== worker) return;
      this.#worker = undefined;
      for (const { reject } of this.#pending.values()) reject(new Error(`its thread ended: ${messageOf(cause)}`));
      this.#pending.clear();
    };
    worker.on('message', (message: FromThread) => void this.#receive(worker, message));
    worker.on('error', end).on('exit', end).unref();
    return worker;
  }

  async #receive(worker: Worker, message: FromThread): Promise<void> {
    const pending = this.#pending.get(message.id);
    if (!pending) return;
    if (message.type === 'verdict') return pending.onVerdict?.(message.verdict);
    if (message.type === 'call') {
      const answer = { type: 'answer', call: message.call } as const;
      try {
        worker.postMessage({ ...answer, value: await callPort(pending.ports, message.port, message.args) });
      } catch (error) {
        const name = error instanceof MissingEntryError ? 'missing' : error instanceof NotGivenError ? 'not-given' : '';
        worker.postMessage({ ...answer, error: { name, message: messageOf(error) } } satisfies ToThread);
      }
      return;
    }
    this.#pending.delete(message.id);
    if (message.result) pending.resolve(message.result);
    else pending.reject(new Error(message.error));
    if (this.#pending.size > 0) return;
    this.#idle = setTimeout(() => {
      if (this.#worker === worker) this.#worker = undefined;
      void worker.terminate();
    }, IDLE_MILLISECONDS).unref();
  }
}

const thread = new PolicyThread();

/** A review that has arrived meanwhile is read in one turn of the event loop, and judged at the end of that turn. */
async function pause(): Promise<void> {
  await setImmediate();
  await setImmediate();
}

/** To copy a large object to the thread and back takes time too, so other reviews get a turn on either side. */
async function runElsewhere(job: PolicyJob, ports: object): Promise<JobResult> {
  await pause();
  if (thread.openTasks >= MAX_JOBS) throw new Error(`${MAX_JOBS} costly policies are already being judged`);
  const result = await thread.run({ type: 'policy', job }, ports as Ports);
  await pause();
  return result;
}

export const scheduler: Scheduler = { pause, cpuTime, runElsewhere };

function pathsOf(ports: object, outer: PortPath = []): PortPath[] {
  // A port may be a method of a class, and so no key of its object.
  const prototype: unknown = Object.getPrototypeOf(ports);
  const methods = prototype === Object.prototype ? [] : Object.getOwnPropertyNames(prototype);
  return [...Object.keys(ports), ...methods].flatMap((name) => {
    const port: unknown = Reflect.get(ports, name);
    if (name === 'constructor' || (outer.length === 0 && LOCAL_PORTS.has(name))) return [];
    if (typeof port === 'function') return [[...outer, name]];
    return typeof port === 'object' && port !== null && outer.length < 2 ? pathsOf(port, [...outer, name]) : [];
  });
}

function callPort(ports: object, [name = '', ...rest]: PortPath, args: unknown[]): unknown {
  const port: unknown = Reflect.get(ports, name);
  return rest.length > 0 ? callPort(port as object, rest, args) : Reflect.apply(port as () => unknown, ports, args);
}
