import { setImmediate as nextTurn } from 'node:timers/promises';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { MAX_QUEUE_MILLISECONDS, ReviewQueue } from '../../src/server/webhook/queue.ts';

let now;
let order;
let queue;

beforeEach(() => {
  [now, order, queue] = [0, [], new ReviewQueue()];
  vi.spyOn(performance, 'now').mockImplementation(() => now);
});
afterEach(() => vi.restoreAllMocks());

function add(name, cost) {
  queue.add(() => {
    now += cost;
    order.push(`judge ${name}`);
    return () => order.push(`send ${name}`);
  });
}

async function untilSent(name) {
  while (!order.includes(`send ${name}`)) await nextTurn();
}

/** Adds reviews until the queue is full, and gives how many it took. */
function fill(cost) {
  let count = 0;
  while (!queue.isFull && count < 1000) add(`more ${++count}`, cost);
  return count;
}

test('reviews that arrive together are judged before any is answered', async () => {
  add('a', 0);
  add('b', 0);
  await nextTurn();
  expect(order).toEqual(['judge a', 'judge b', 'send a', 'send b']);
});

test('after a slow review its answer is sent, and the sockets get a turn', async () => {
  for (const name of ['a', 'b']) add(name, 50);
  await nextTurn();
  expect(order).toEqual(['judge a', 'send a']);
  await untilSent('b');
});

test('it is full when a new review would wait too long, and has room again once it has caught up', async () => {
  for (let at = 0; at <= 100; at++) add(at, 10);
  await untilSent(90);
  const count = 10 + fill(10);
  expect(count * 10).toBeGreaterThan(0.9 * MAX_QUEUE_MILLISECONDS);
  expect(count * 10).toBeLessThan(1.1 * MAX_QUEUE_MILLISECONDS);
  await untilSent(95);
  expect(queue.isFull).toBe(false);
  await untilSent(`more ${count - 10}`);
});

test('a burst after a quiet time is taken whole', async () => {
  for (let at = 0; at < 50; at++) {
    add(at, 10);
    await untilSent(at);
  }
  expect(fill(0)).toBe(1000);
  await untilSent('more 1000');
});

test('one slow review does not turn away those behind it, whatever came before', async () => {
  for (let at = 0; at < 50; at++) add(at, 60);
  await untilSent(49);
  add('slow', 5000);
  add('next', 0);
  await untilSent('slow');
  expect(fill(0)).toBe(1000);
  await untilSent('more 1000');
});

test('connections are accepted first, but cannot keep reviews from being judged', async () => {
  add('a', 0);
  let turns = 0;
  for (; order.length === 0 && turns < 100; turns++) {
    queue.noteConnection();
    now++;
    await nextTurn();
  }
  expect(turns).toBeGreaterThan(5);
  expect(order).toEqual(['judge a', 'send a']);
});

test('it fills when each review comes on a new connection, and every turn is slow', async () => {
  let count = 0;
  while (!queue.isFull && count < 200) {
    add(++count, 60);
    queue.noteConnection();
    now += 20;
    await nextTurn();
  }
  expect(queue.isFull).toBe(true);
  await untilSent(count);
});

test('judging gets as much time as the sockets took', async () => {
  for (let at = 0; at < 10; at++) add(at, 10);
  now += 40;
  await nextTurn();
  expect(order.filter((step) => step.startsWith('send'))).toHaveLength(4);
  await untilSent(9);
});
