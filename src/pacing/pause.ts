// This folder keeps long work on a server's main thread from holding up its reviews.
import { setImmediate } from 'node:timers/promises';
import { FairLine } from './fair-line.ts';
import type { Requester } from './requester.ts';

/** Long work lets reviews have a turn this often. */
export const SLICE_MILLISECONDS = 10;
/** Steps follow each other with no pause until they have taken this long, or the line would crawl on a busy server. */
const SHARED_MILLISECONDS = 2;

const line = new FairLine();
let resumedAt = -Infinity;

/** A review that has arrived meanwhile is read in one turn of the event loop, and judged at the end of that turn. */
async function letReviewsIn(): Promise<void> {
  await setImmediate();
  await setImmediate();
}

/** All long work stands in one line, with a pause after each long step. So a review waits for one such step at most. */
export function takeTurn(requester?: Requester): Promise<void> {
  if (line.isEmpty) void serveLine();
  return line.join(requester);
}

/** Lets reviews in, and then waits in line, or the slices of all the work that has paused would follow one another. */
export function pause(): Promise<void> {
  return letReviewsIn().then(() => takeTurn());
}

async function serveLine(): Promise<void> {
  do {
    await pauseIfDue();
    line.admitNext();
  } while (!line.isEmpty);
}

async function pauseIfDue(): Promise<void> {
  // A tick comes after all pending promise callbacks, and so after the step whose turn it was.
  await new Promise((resolve) => process.nextTick(resolve));
  if (performance.now() - resumedAt < SHARED_MILLISECONDS) return;
  await letReviewsIn();
  resumedAt = performance.now();
}
