// The last tests need a process that has not loaded their libraries yet.
import { createRequire } from 'node:module';
import { afterEach, expect, test, vi } from 'vitest';
import { inSlices } from '../../src/pacing/slices.ts';
import { WorkQueue } from '../../src/cluster/work-queue.ts';
import { loadInTurns } from '../../src/pacing/libraries.ts';
import { pause, takeTurn } from '../../src/pacing/pause.ts';
import { onBehalfOf } from '../../src/pacing/requester.ts';

afterEach(() => vi.restoreAllMocks());

/** Runs `work` while it counts the turns of the event loop. `work` is given a function that reads the count. */
async function countingTurns(work, onTurn = () => {}) {
  let turns = 0;
  let next = setImmediate(function count() {
    turns++;
    onTurn();
    next = setImmediate(count);
  });
  try {
    return await work(() => turns);
  } finally {
    clearImmediate(next);
  }
}

let now = 0;

function slowClock() {
  vi.spyOn(performance, 'now').mockImplementation(() => (now += 50));
}

test.each([
  ['long steps each get a turn of their own', takeTurn, 50, 3],
  ['so do those that have paused together', pause, 50, 3],
  ['short steps share a turn', takeTurn, 0, 1],
])('%s', async (_, wait, milliseconds, expected) => {
  now += 1000;
  vi.spyOn(performance, 'now').mockImplementation(() => now);
  const step = async (turn) => {
    await wait();
    await Promise.resolve();
    now += milliseconds;
    return turn();
  };
  const turns = await countingTurns((turn) => Promise.all([turn, turn, turn].map(step)));
  expect(new Set(turns).size).toBe(expected);
});

test('namespaces take turns in the line, and so do the reviews of one namespace', async () => {
  const order = [];
  const steps = (namespace, ...names) =>
    onBehalfOf({ namespace }, () => names.map((name) => takeTurn().then(() => order.push(name))));
  await Promise.all([...steps('shop', 'a1', 'a2', 'a3'), ...steps('shop', 'b1'), ...steps('blog', 'c1', 'c2')]);
  expect(order).toEqual(['a1', 'c1', 'b1', 'c2', 'a2', 'a3']);
});

test('short work ends at once, and a long last step is followed by a turn for others', async () => {
  const oneStep = () => ({ next: () => ({ done: true, value: 'done' }) });
  vi.spyOn(performance, 'now').mockReturnValue(now);
  expect(inSlices(oneStep())).toBe('done');
  slowClock();
  const [result, turns] = await countingTurns(async (turn) => [await inSlices(oneStep()), turn()]);
  expect(result).toBe('done');
  expect(turns).toBeGreaterThan(0);
});

test('a queue of long work that waits for nothing lets others in between its keys', async () => {
  slowClock();
  const turns = [];
  await countingTurns(async (turn) => {
    const work = async () => void turns.push(turn());
    const queue = new WorkQueue({ signal: new AbortController().signal }, { name: 'test', work });
    for (const key of 'abc') queue.add(key);
    await vi.waitFor(() => expect(queue.depth).toBe(0), 30_000);
  });
  expect(new Set(turns).size).toBe(3);
});

test('a library is loaded a package at a time', async () => {
  slowClock();
  const { cache } = createRequire(import.meta.url);
  const loaded = () => Object.keys(cache).filter((path) => /@tufjs.*\.js$|tuf-js.*\.js$/.test(path));
  const sizes = new Set();
  const note = () => sizes.add(loaded().length);
  await countingTurns(() => loadInTurns('tuf-js').then(note), note);
  expect(loaded().some((path) => path.includes('tuf-js'))).toBe(true);
  // They are: nothing, `@tufjs/canonical-json`, `@tufjs/models` as well, and all.
  expect(sizes.size).toBeGreaterThanOrEqual(4);
});

test("a polyfill that a library never loads does not replace Node's globals", async () => {
  const before = ReadableStream;
  await loadInTurns('google-auth-library');
  expect(globalThis.ReadableStream).toBe(before);
});
