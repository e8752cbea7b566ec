import { getEventListeners } from 'node:events';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { expect, test } from 'vitest';
import { childController } from '../../src/cluster/timing.ts';

test('a child aborts with its parent', () => {
  const parent = new AbortController();
  const early = childController(parent.signal);
  parent.abort();
  expect([early.signal.aborted, childController(parent.signal).signal.aborted]).toEqual([true, true]);
});

test('a parent forgets children that have ended, even after a garbage collection', async () => {
  const parent = new AbortController();
  const children = Array.from({ length: 5 }, () => childController(parent.signal));
  await nextTurn();
  setFlagsFromString('--expose-gc');
  runInNewContext('gc')();
  for (const child of children) child.abort();
  expect(getEventListeners(parent.signal, 'abort')).toEqual([]);
});
