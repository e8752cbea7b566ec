// The main thread's handle on another thread. It sends tasks there in fair turns, and answers their lookups.
import { Worker } from 'node:worker_threads';
import { SLICE_MILLISECONDS, takeTurn } from '../../pacing/pause.ts';
import type { Requester } from '../../pacing/requester.ts';
import { formatLongJson } from '../../pacing/slices.ts';
import { MissingEntryError, NotGivenError, type Ports } from '../../runtime/ports.ts';
import { Overloaded } from '../../runtime/scheduler.ts';
import { messageOf } from '../../values/errors.ts';
import { isLargerThan } from '../../values/json/size.ts';
import { withPlainMaps } from '../../values/json/wide-maps.ts';
import type { Answer, FromThread, PortPath, Task, TaskResults, ToThread, Verdict } from './messages.ts';
import { type Seat, Turns } from './turns.ts';

const MAX_HEAP_MEBIBYTES = 512;
const IDLE_MILLISECONDS = 60_000;
/** This outlasts one policy that runs to its limit of five seconds. */
const MAX_WAIT_MILLISECONDS = 6000;
/** A task keeps its turn through a quick lookup, or it would wait for another's long task after each. */
const QUICK_LOOKUP_MILLISECONDS = 100;
/** To copy a value to another thread cannot be interrupted, so a larger answer goes as text that is written in slices. */
const MAX_COPIED_VALUES = 20_000;

/** The thread has these of its own. */
const LOCAL_PORTS = new Set(['now', 'random', 'discovery', 'scheduler']);

export interface TaskOptions extends Seat {
  /** These answer the task's lookups. */
  readonly ports: Partial<Ports>;
  /** Background work waits as long as it takes. Other work is refused with Overloaded. */
  readonly isPatient?: boolean;
  readonly onWait?: () => void;
  readonly onVerdict?: (verdict: Verdict) => void;
}

interface Pending {
  readonly options: TaskOptions;
  /** A task may make two thousand calls at once, so they wait in a line of their own. */
  readonly requester: Requester;
  openCalls: number;
  slowLookup?: NodeJS.Timeout;
  resolve(result: TaskResults[Task['type']]): void;
  reject(error: Error): void;
}

/** The thread starts with the first task, and ends when it has been idle for a while. */
export class PolicyThread {
  readonly #pending = new Map<number, Pending>();
  readonly #turns = new Turns();
  readonly #spawn: () => Worker;
  #worker: Worker | undefined;
  #idle: NodeJS.Timeout | undefined;
  #lastId = 0;

  constructor(spawn = startWorker) {
    this.#spawn = spawn;
  }

  async run<T extends Task>(task: T, options: TaskOptions): Promise<TaskResults[T['type']]> {
    const { ports, isPatient } = options;
    if (this.#turns.holder) options.onWait?.();
    await this.#turns.take(options, isPatient ? Infinity : MAX_WAIT_MILLISECONDS);
    const id = ++this.#lastId;
    try {
      const started = performance.now();
      const plain = withPlainMaps(task);
      // To copy a wide map to the thread takes as long again.
      if (performance.now() - started > SLICE_MILLISECONDS) await takeTurn();
      clearTimeout(this.#idle);
      return await new Promise((resolve, reject) => {
        this.#pending.set(id, {
          options,
          requester: { namespace: '' },
          openCalls: 0,
          resolve: resolve as Pending['resolve'],
          reject,
        });
        const [kinds, isPartial] = [ports.discovery?.().resources ?? [], ports.isPartial ?? false];
        const message: ToThread = {
          type: 'task',
          id,
          task: plain,
          ports: pathsOf(ports),
          isPartial,
          kinds,
        };
        (this.#worker ??= this.#start()).postMessage(message);
      });
    } finally {
      this.#pending.delete(id);
      this.#turns.release(options);
      if (this.#pending.size === 0) this.#stopWhenIdle();
    }
  }

  #start(): Worker {
    const worker = this.#spawn();
    const end = (cause: unknown): void => {
      if (this.#worker !== worker) return;
      this.#worker = undefined;
      for (const { options, reject } of this.#pending.values()) {
        // The task that was computing has used up the heap. The others only shared its thread, and may try again.
        const isAtFault = options === this.#turns.holder || this.#pending.size === 1;
        reject(new (isAtFault ? Error : Overloaded)(`its thread ended: ${messageOf(cause)}`));
      }
    };
    worker.on('message', (message: FromThread) => {
      const pending = this.#pending.get(message.id);
      if (!pending) return;
      if (message.type === 'call') this.#answer(worker, pending, message).catch(pending.reject);
      else if (message.type === 'verdict') pending.options.onVerdict?.(message.verdict);
      else if (message.result) pending.resolve(message.result);
      else pending.reject(new Error(message.error));
    });
    worker.on('error', end).on('exit', end).unref();
    return worker;
  }

  /** The thread computes again once it has the answer, so that waits for the task's turn. */
  async #answer(worker: Worker, pending: Pending, call: Extract<FromThread, { type: 'call' }>): Promise<void> {
    const { options, requester } = pending;
    this.#countCalls(pending, +1);
    await takeTurn(requester);
    const answer = await answerOf(options.ports, call.port, call.args);
    // Many answers may come at once, as at a review's deadline.
    await takeTurn(requester);
    if (!this.#pending.has(call.id)) return;
    clearTimeout(pending.slowLookup);
    const turn = this.#turns.take(options);
    if (this.#turns.holder !== options) options.onWait?.();
    await turn;
    if (!this.#pending.has(call.id)) return this.#turns.release(options);
    this.#countCalls(pending, -1);
    worker.postMessage({ type: 'answer', call: call.call, ...answer } satisfies ToThread);
  }

  #countCalls(pending: Pending, change: number): void {
    clearTimeout(pending.slowLookup);
    if ((pending.openCalls += change) === 0) return;
    pending.slowLookup = setTimeout(() => this.#turns.release(pending.options), QUICK_LOOKUP_MILLISECONDS);
  }

  #stopWhenIdle(): void {
    clearTimeout(this.#idle);
    this.#idle = setTimeout(() => {
      const worker = this.#worker;
      this.#worker = undefined;
      void worker?.terminate();
    }, IDLE_MILLISECONDS).unref();
  }
}

function startWorker(): Worker {
  return new Worker(new URL('../bin/thyra.js', import.meta.url), {
    argv: ['--policy-thread'],
    resourceLimits: { maxOldGenerationSizeMb: MAX_HEAP_MEBIBYTES },
  });
}

async function answerOf(ports: object, port: PortPath, args: unknown[]): Promise<Answer> {
  try {
    const value = await callPort(ports, port, args);
    return isLargerThan(value, MAX_COPIED_VALUES) ? { json: await formatLongJson(value) } : { value };
  } catch (error) {
    const name = error instanceof MissingEntryError ? 'missing' : error instanceof NotGivenError ? 'not-given' : '';
    return { error: { name, message: messageOf(error) } };
  }
}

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

/** An empty path asks for nothing. The thread uses it between policies, to let another task have a turn. */
function callPort(ports: object, [name, ...rest]: PortPath, args: unknown[]): unknown {
  if (name === undefined) return undefined;
  const port: unknown = Reflect.get(ports, name);
  return rest.length > 0 ? callPort(port as object, rest, args) : Reflect.apply(port as () => unknown, ports, args);
}
