// This runs on a second thread. It takes tasks from the main thread, and asks that thread for their lookups.
import type { MessagePort } from 'node:worker_threads';
import { Discovery } from '../../kube/discovery.ts';
import { MissingEntryError, NotGivenError, type Ports } from '../../runtime/ports.ts';
import { EvaluationError, messageOf } from '../../values/errors.ts';
import { parseJson } from '../../values/json/text.ts';
import { withPlainMaps } from '../../values/json/wide-maps.ts';
import type { Answer, FromThread, PortPath, ToThread } from './messages.ts';
import { cpuTime } from './scheduler.ts';
import { runTask, textOf } from './tasks.ts';

export function serveJobs(parent: MessagePort): void {
  const calls = new Map<number, (answer: Answer) => void>();
  const send = (message: FromThread): void => parent.postMessage(withPlainMaps(message));
  let lastCall = 0;

  async function callPort(id: number, port: PortPath, args: unknown[]): Promise<unknown> {
    const call = ++lastCall;
    send({ type: 'call', id, call, port, args });
    const { value, json, error } = await new Promise<Answer>((resolve) => calls.set(call, resolve));
    calls.delete(call);
    if (json) return parseJson(textOf(json));
    if (!error) return value;
    if (error.name === 'missing') throw new MissingEntryError(String(args[0]));
    throw error.name === 'not-given' ? new NotGivenError(error.message) : new EvaluationError(error.message);
  }

  parent.on('message', (message: ToThread) => {
    if (message.type === 'answer') return calls.get(message.call)?.(message);
    const { id, task, isPartial } = message;
    const now = 'job' in task ? () => task.job.now : Date.now;
    const discovery = new Discovery(message.kinds);
    const scheduler = { pause: () => callPort(id, [], []), cpuTime };
    const ports = { now, random: Math.random, discovery: () => discovery, isPartial, scheduler };
    for (const path of message.ports) {
      const holder = path
        .slice(0, -1)
        .reduce((outer, name) => (outer[name] ??= {}) as typeof outer, ports as Record<string, unknown>);
      holder[path.at(-1) as string] = (...args: unknown[]) => callPort(id, path, args);
    }
    runTask(task, ports as unknown as Ports, (verdict) => send({ type: 'verdict', id, verdict }))
      .then((result) => send({ type: 'done', id, result }))
      .catch((error: unknown) => send({ type: 'done', id, error: messageOf(error) }));
  });
}
