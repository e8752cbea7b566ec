import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { Batch } from '../../src/webhook/batch.ts';

async function orderOf(costs) {
  let now = 0;
  const clock = vi.spyOn(performance, 'now').mockImplementation(() => now);
  const order = [];
  const batch = new Batch();
  for (const [name, cost] of Object.entries(costs)) {
    batch.add(() => {
      now += cost;
      order.push(`judge ${name}`);
      return () => order.push(`send ${name}`);
    });
  }
  await nextTurn();
  clock.mockRestore();
  return order.join(', ');
}

test('reviews that arrive together are judged before any is answered', async () => {
  expect(await orderOf({ a: 0, b: 0 })).toBe('judge a, judge b, send a, send b');
});

test('an answer is not held through a run of slow reviews', async () => {
  expect(await orderOf({ a: 0, b: 50, c: 50 })).toBe('judge a, judge b, send a, send b, judge c, send c');
});
