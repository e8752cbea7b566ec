import { EventEmitter } from 'node:events';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { takeTurn } from '../../src/pacing/pause.ts';
import { Overloaded } from '../../src/runtime/scheduler.ts';
import { PolicyThread } from '../../src/server/policy-thread/policy-thread.ts';
import { schedulerOn } from '../../src/server/policy-thread/scheduler.ts';

beforeEach(() => void vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'performance'] }));
afterEach(() => void vi.useRealTimers());

/** A thread that does only what the test tells it to, so that time is counted and not measured. */
function scripted() {
  const sent = [];
  const worker = Object.assign(new EventEmitter(), { postMessage: (message) => sent.push(message), unref() {} });
  const thread = new PolicyThread(() => worker);
  const ends = {};
  const idOf = (name) => sent.find(({ task }) => task?.name === name).id;
  const after = (milliseconds = 0) => vi.advanceTimersByTimeAsync(milliseconds);
  return {
    sent,
    ends,
    worker,
    after,
    started: () => sent.flatMap(({ task }) => task?.name ?? []),
    start(name, parties, options) {
      const note = (end) => (ends[name] = end);
      thread.run({ name }, { parties, ports: {}, ...options }).then(note, note);
    },
    async say(name, message, milliseconds) {
      await after(milliseconds);
      worker.emit('message', { id: idOf(name), ...message });
      await after();
    },
  };
}

const DONE = { type: 'done', result: 'done' };
const LOOKUP = { type: 'call', call: 1, port: ['apiCall'], args: [] };

test.each([
  ['another user and policy', ['bob', 'shop', 'other']],
  ['another user of the same policy', ['bob', 'lab', 'slow']],
  ['another namespace of the same controller', ['eve', 'shop', 'slow']],
  ['another policy of the same request', ['eve', 'lab', 'other']],
])('a flood holds up %s for one task only', async (_, parties) => {
  const { start, say, started } = scripted();
  for (let at = 0; at < 50; at++) start(`flood ${at}`, ['eve', 'lab', 'slow']);
  start('late', parties);
  await say('flood 0', DONE, 5000);
  expect(started()).toEqual(['flood 0', 'late']);
});

test('a review that waits too long is overload, and background work waits on', async () => {
  const { start, say, started, ends } = scripted();
  start('first', ['eve']);
  start('review', ['eve']);
  start('scan', ['eve'], { isPatient: true });
  await say('first', DONE, 6001);
  expect(ends.review).toBeInstanceOf(Overloaded);
  expect(started()).toEqual(['first', 'scan']);
});

test('a slow lookup frees the thread, and its answer waits for a turn', async () => {
  const { start, say, started, after, sent } = scripted();
  let answer;
  start('asking', ['ada'], { ports: { apiCall: () => new Promise((resolve) => (answer = resolve)) } });
  start('other', ['bob']);
  await say('asking', LOOKUP);
  await after(99);
  expect(started()).toEqual(['asking']);
  await after(1);
  expect(started()).toEqual(['asking', 'other']);
  answer('found');
  await after();
  expect(sent).toHaveLength(2);
  await say('other', DONE);
  expect(sent[2]).toMatchObject({ type: 'answer', value: 'found' });
});

test('a task of many policies gives way between them, and takes the blame alone if it ends the thread', async () => {
  const { start, say, started, ends, worker, after } = scripted();
  start('long', ['ada']);
  start('greedy', ['eve']);
  await say('long', { ...LOOKUP, port: [] }, 50);
  expect(started()).toEqual(['long', 'greedy']);
  worker.emit('error', new Error('out of memory'));
  await after();
  expect(ends.long).toBeInstanceOf(Overloaded);
  expect(ends.greedy).not.toBeInstanceOf(Overloaded);
  start('next', ['bob']);
  await after();
  expect(started()).toContain('next');
});

test("a task's many lookups do not stand before the server's other work", async () => {
  const { start, after, worker, sent } = scripted();
  const apiCall = vi.fn(() => new Promise(() => {}));
  start('asking', ['eve'], { ports: { apiCall } });
  await after();
  for (let call = 0; call < 100; call++) worker.emit('message', { ...LOOKUP, id: sent[0].id, call });
  await takeTurn();
  expect(apiCall).toHaveBeenCalledOnce();
});

test('a large answer crosses as text', async () => {
  const { start, say, sent } = scripted();
  const items = Array.from({ length: 30_000 }, (_, at) => at);
  start('asking', ['ada'], { ports: { apiCall: () => ({ items }) } });
  await say('asking', LOOKUP);
  expect(JSON.parse(sent[1].json)).toEqual({ items });
});

test('a sender may have 16 costly requests open, of any number of policies, and others are not refused', async () => {
  const { runElsewhere } = schedulerOn({ run: () => new Promise(() => {}) });
  const isRefused = (username, request = {}) => {
    const job = { documents: [], request: { trigger: 'admission', admission: { userInfo: { username } } } };
    const waits = new Promise((resolve) => setImmediate(resolve, false));
    return Promise.race([runElsewhere(job, {}, { request }).catch((error) => error instanceof Overloaded), waits]);
  };
  const first = {};
  for (let at = 0; at < 30; at++) expect(await isRefused('eve', first)).toBe(false);
  for (let at = 1; at < 16; at++) expect(await isRefused('eve')).toBe(false);
  expect(await isRefused('eve')).toBe(true);
  expect(await isRefused('bob')).toBe(false);
});
