// Long work on the main thread is written as a generator, and run here a slice at a time, so that reviews go on.
import { SLICE_MILLISECONDS, takeTurn } from './pause.ts';
import type { Awaitable } from '../runtime/ports.ts';
import type { Json } from '../values/json.ts';
import { formatInSlices, parseInSlices } from '../values/json/slices.ts';
import { parseJson } from '../values/json/text.ts';

/** A shorter text is quick to parse at once. */
const LONG_TEXT_BYTES = 512 * 1024;

/** Gives the result at once if the work ends within its first slice. */
export function inSlices<T>(work: Generator<void, T>): Awaitable<T> {
  const end = performance.now() + SLICE_MILLISECONDS;
  for (let step = work.next(); ; step = work.next()) {
    // A long last step is followed by a pause too, or what the caller does next would add to it.
    if (performance.now() > end) return takeTurn().then(() => (step.done ? step.value : inSlices(work)));
    if (step.done) return step.value;
  }
}

/** Throws a TextError, or a LimitError if a long text holds more than `maxValues`. */
export function parseLongJson(text: Buffer | string, maxValues = Infinity): Awaitable<Json> {
  if (text.length < LONG_TEXT_BYTES) return parseJson(text.toString());
  return inSlices(parseInSlices(typeof text === 'string' ? Buffer.from(text) : text, { maxValues }));
}

export async function formatLongJson(value: unknown): Promise<Buffer> {
  // The caller has often just gone through the value, to learn that it is long.
  await takeTurn();
  const pieces: Buffer[] = [];
  await inSlices(formatInSlices(value, (text) => pieces.push(Buffer.from(text))));
  return Buffer.concat(pieces);
}

export async function jsonLength(value: unknown): Promise<number> {
  let length = 0;
  await inSlices(formatInSlices(value, (text) => (length += text.length)));
  return length;
}
