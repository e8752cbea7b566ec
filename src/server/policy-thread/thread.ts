// This runs on the second thread. It compiles the one policy of each job, and asks the main thread for its lookups.
import { setImmediate } from 'node:timers/promises';
import type { MessagePort } from 'node:worker_threads';
import { LRUCache } from 'lru-cache';
import { compile } from '../../engine/compile.ts';
import { evaluate } from '../../engine/evaluate.ts';
import type { PolicySet } from '../../engine/policy-set.ts';
import { Discovery } from '../../kube/discovery.ts';
import { MissingEntryError, NotGivenError, type Ports } from '../../runtime/ports.ts';
import type { PolicyJob, JobResult } from '../../runtime/scheduler.ts';
import { EvaluationError, messageOf } from '../../values/errors.ts';
import { formatJson } from '../../values/json/text.ts';
import type { FromThread, PortPath, ToThread } from './messages.ts';
import { cpuTime } from './scheduler.ts';

const MAX_COMPILED_CHARACTERS = 8_000_000;

type Answer = Extract<ToThread, { type: 'answer' }>;

const sets = new LRUCache<string, PolicySet>({
  maxSize: MAX_COMPILED_CHARACTERS,
  sizeCalculation: (_, key) => key.length,
});

export function serveJobs(parent: MessagePort): void {
  const calls = new Map<number, (answer: Answer) => void>();
  const send = (message: FromThread): void => parent.postMessage(message);
  let lastCall = 0;

  async function callPort(id: number, port: PortPath, args: unknown[]): Promise<unknown> {
    const call = ++lastCall;
    send({ type: 'call', id, call, port, args });
    const { value, error } = await new Promise<Answer>((resolve) => calls.set(call, resolve));
    calls.delete(call);
    if (!error) return value;
    if (error.name === 'missing') throw new MissingEntryError(String(args[0]));
    throw error.name === 'not-given' ? new NotGivenError(error.message) : new EvaluationError(error.message);
  }

  parent.on('message', (message: ToThread) => {
    if (message.type === 'answer') return calls.get(message.call)?.(message);
    const { id, job, isPartial } = message;
    const discovery = new Discovery(message.kinds);
    const scheduler = { pause: () => setImmediate(), cpuTime };
    const ports = { now: () => job.now, random: Math.random, discovery: () => discovery, isPartial, scheduler };
    for (const path of message.ports) {
      const holder = path
        .slice(0, -1)
        .reduce((outer, name) => (outer[name] ??= {}) as typeof outer, ports as Record<string, unknown>);
      holder[path.at(-1) as string] = (...args: unknown[]) => callPort(id, path, args);
    }
    run(job, ports as unknown as Ports)
      .then((result) => send({ type: 'done', id, result }))
      .catch((error: unknown) => send({ type: 'done', id, error: messageOf(error) }));
  });
}

async function run({ documents, settings, request, rules }: PolicyJob, ports: Ports): Promise<JobResult> {
  const key = formatJson([documents, settings]);
  const set =
    sets.get(key) ??
    compile(
      documents.map((value) => ({ value })),
      settings,
    );
  sets.set(key, set);
  const { results, patched } = await evaluate(set, { ...request, only: (_, rule) => rules.includes(rule) }, ports);
  return {
    results: results.map(({ policy, rule, ...rest }) => ({ ...rest, rule: policy.rules.indexOf(rule) })),
    patched: patched === (request.payload?.value ?? request.admission.object) ? undefined : patched,
  };
}
