import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { Load, MAX_OPEN_BYTES, MAX_OPEN_REVIEWS, MAX_QUEUE_MILLISECONDS } from '../../src/webhook/load.ts';

test('sheds what has queued too long, and recovers in the next turn', async () => {
  const load = new Load();
  for (let count = 0; count < 100; count++) expect(load.enter(count)).toBeUndefined();
  expect(load.enter(MAX_QUEUE_MILLISECONDS + 1)).toContain('queueing');
  await nextTurn();
  expect(load.enter(MAX_QUEUE_MILLISECONDS + 2)).toBeUndefined();
});

test('one slow review does not turn away the few behind it', () => {
  const load = new Load();
  expect([load.enter(0), load.enter(5000), load.enter(5001)]).toEqual([undefined, undefined, undefined]);
});

test('open reviews and their bytes are bounded, and are given back', () => {
  const load = new Load();
  for (let count = 0; count < MAX_OPEN_REVIEWS; count++) expect(load.enter(0)).toBeUndefined();
  expect(load.hold(MAX_OPEN_BYTES)).toBeUndefined();
  expect([load.enter(0), load.hold(1)]).toEqual([
    expect.stringContaining(String(MAX_OPEN_REVIEWS)),
    expect.stringContaining(String(MAX_OPEN_BYTES)),
  ]);
  load.leave(1);
  expect([load.enter(0), load.hold(1)]).toEqual([undefined, undefined]);
});
