import { expect, test } from 'vitest';
import { Load, MAX_OPEN_BYTES, MAX_OPEN_REVIEWS } from '../../src/server/webhook/load.ts';

test('open reviews and their bytes are bounded, and are given back', () => {
  const load = new Load();
  for (let count = 0; count < MAX_OPEN_REVIEWS; count++) expect(load.enter()).toBeUndefined();
  expect(load.hold(MAX_OPEN_BYTES)).toBeUndefined();
  expect([load.enter(), load.hold(1)]).toEqual([
    expect.stringContaining(String(MAX_OPEN_REVIEWS)),
    expect.stringContaining(String(MAX_OPEN_BYTES)),
  ]);
  load.leave(1);
  expect([load.enter(), load.hold(1)]).toEqual([undefined, undefined]);
});
