// This folder keeps long work on a server's main thread from holding up its reviews.
import { setImmediate } from 'node:timers/promises';

/** Long work lets reviews have a turn this often. */
export const SLICE_MILLISECONDS = 10;

let lastInLine: Promise<void> = Promise.resolve();

/** A review that has arrived meanwhile is read in one turn of the event loop, and judged at the end of that turn. */
export async function pause(): Promise<void> {
  await setImmediate();
  await setImmediate();
}

/** All long work stands in one line, with a pause between any two steps. So a review waits for one step at most. */
export function takeTurn(): Promise<void> {
  return (lastInLine = lastInLine.then(pause));
}
