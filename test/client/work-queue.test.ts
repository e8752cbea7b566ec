import { expect, test, vi } from 'vitest';
import { shareOf } from '../../src/cluster/membership.ts';
import { WorkQueue } from '../../src/cluster/work-queue.ts';

const log = { debug() {}, info() {}, warn() {} };
const queueOf = (options, signal = new AbortController().signal) =>
  new WorkQueue({ log, signal }, { name: 'test', ...options });

test('a key added many times runs once, and once more if it is added while it runs', async () => {
  const runs = [];
  const queue = queueOf({
    concurrency: 4,
    work: async (key) => {
      runs.push(`start ${key}`);
      if (runs.length === 1) queue.add(key);
      await new Promise(setImmediate);
      runs.push(`end ${key}`);
    },
  });
  for (let count = 0; count < 5; count++) queue.add('a');
  await vi.waitFor(() => expect(queue.depth).toBe(0), 30_000);
  expect(runs).toEqual(['start a', 'end a', 'start a', 'end a']);
});

test('a queue runs every key, however many wait', async () => {
  const done = new Set();
  const queue = queueOf({ work: async (key) => void done.add(key) });
  for (let at = 0; at < 25_000; at++) queue.add(String(at));
  await vi.waitFor(() => expect(queue.depth).toBe(0), 30_000);
  expect(done.size).toBe(25_000);
});

test('a queue that is given a limit drops new keys and counts them', () => {
  const queue = queueOf({ maxKeys: 2, work: async () => {} });
  expect(['a', 'b', 'c', 'a'].map((key) => queue.add(key))).toEqual([true, true, false, true]);
  expect(queue.drops).toBe(1);
});

test('a failing key is retried, then given up', async () => {
  const attempts = [];
  const queue = queueOf({
    maxAttempts: 3,
    work: () => Promise.reject(new Error('no')),
    onFailure: (_key, _error, count) => attempts.push(count),
  });
  queue.add('a');
  await vi.waitFor(() => expect(queue.depth).toBe(0), 30_000);
  expect({ attempts, retries: queue.retries, drops: queue.drops }).toEqual({
    attempts: [1, 2, 3],
    retries: 2,
    drops: 1,
  });
});

test('nothing runs after the signal', async () => {
  const [life, work] = [new AbortController(), vi.fn()];
  const queue = queueOf({ work }, life.signal);
  queue.add('a');
  life.abort();
  await new Promise(setImmediate);
  expect(queue.add('b')).toBe(false);
  expect(work).not.toHaveBeenCalled();
});

test('each key has one owner, and only the keys of a member that goes change hands', () => {
  const keys = Array.from({ length: 300 }, (_, at) => `key-${at}`);
  const owners = (members) => keys.map((key) => members.filter((member) => shareOf(member, members)(key)).join());
  const [three, two] = [owners(['a', 'b', 'c']), owners(['a', 'b'])];
  expect(new Set(three)).toEqual(new Set(['a', 'b', 'c']));
  expect(keys.filter((_, at) => three[at] !== 'c' && three[at] !== two[at])).toEqual([]);
});
