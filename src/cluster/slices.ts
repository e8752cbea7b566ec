// Long work on the main thread is written as a generator, and run here a slice at a time, so that reviews go on.
import { setImmediate } from 'node:timers/promises';
import type { Awaitable } from '../runtime/ports.ts';
import type { Json } from '../values/json.ts';
import { formatInSlices, parseInSlices } from '../values/json/slices.ts';
import { parseJson } from '../values/json/text.ts';

const SLICE_MILLISECONDS = 10;
/** A shorter text is quick to parse at once. */
const LONG_TEXT_BYTES = 512 * 1024;

let lastInLine: Promise<unknown> = Promise.resolve();

/** A review that has arrived meanwhile is read in one turn of the event loop, and judged at the end of that turn. */
export async function pause(): Promise<void> {
  await setImmediate();
  await setImmediate();
}

/** Gives the result at once if the work ends within its first slice. */
export function inSlices<T>(work: Generator<void, T>): Awaitable<T> {
  const end = performance.now() + SLICE_MILLISECONDS;
  for (let step = work.next(); ; step = work.next()) {
    if (step.done) return step.value;
    // All long work stands in one line, so that a review waits for one slice however much of it there is.
    if (performance.now() > end) return (lastInLine = lastInLine.then(pause)).then(() => inSlices(work));
  }
}

/** Throws a TextError. */
export function parseLongJson(text: Buffer | string): Awaitable<Json> {
  if (text.length < LONG_TEXT_BYTES) return parseJson(text.toString());
  return inSlices(parseInSlices(typeof text === 'string' ? Buffer.from(text) : text));
}

export async function formatLongJson(value: unknown): Promise<Buffer> {
  const pieces: Buffer[] = [];
  await inSlices(formatInSlices(value, (text) => pieces.push(Buffer.from(text))));
  return Buffer.concat(pieces);
}
