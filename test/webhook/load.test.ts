import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, test } from 'vitest';
import {
  Load,
  MAX_BODY_BYTES,
  MAX_OPEN_BYTES,
  MAX_OPEN_REVIEWS,
  MAX_QUEUE_MILLISECONDS,
} from '../../src/webhook/load.ts';

test('sheds what has queued too long, and recovers in the next turn', async () => {
  const load = new Load();
  for (let count = 0; count < 100; count++) expect(load.enter(1, count)).toBeUndefined();
  expect(load.enter(1, MAX_QUEUE_MILLISECONDS + 1)).toContain('queueing');
  await nextTurn();
  expect(load.enter(1, MAX_QUEUE_MILLISECONDS + 2)).toBeUndefined();
});

test('one slow review does not turn away the few behind it', () => {
  const load = new Load();
  expect([load.enter(1, 0), load.enter(1, 5000), load.enter(1, 5001)]).toEqual([undefined, undefined, undefined]);
});

test.each([
  [1, MAX_OPEN_REVIEWS],
  [MAX_BODY_BYTES, Math.floor(MAX_OPEN_BYTES / MAX_BODY_BYTES)],
])('reviews of %i bytes: %i may be open', (bytes, most) => {
  const load = new Load();
  for (let count = 0; count < most; count++) expect(load.enter(bytes, 0)).toBeUndefined();
  expect(load.enter(bytes, 0)).toBeDefined();
  load.leave(bytes);
  expect(load.enter(bytes, 0)).toBeUndefined();
});
