import { messageOf } from '../../src/values/errors.ts';
import { EDITORS, failure, type Answer, type Input } from '../protocol.ts';

const MAX_TEXT_LENGTH = 256 * 1024;

/** Refuses text past the limit, and turns a fault of the work itself into a problem that the page can show. */
export async function answer<T extends Answer>(work: (input: Input) => Promise<T>, input: Input): Promise<T | Answer> {
  if (EDITORS.some((editor) => input[editor].length > MAX_TEXT_LENGTH)) {
    return failure(`an editor holds more than the limit of ${MAX_TEXT_LENGTH} characters; use thyra apply`);
  }
  return work(input).catch((error: unknown) => failure(messageOf(error)));
}

/** Makes this script a worker that answers each input. */
export function serve(work: (input: Input) => Promise<Answer>): void {
  addEventListener('message', async ({ data }: MessageEvent<Input>) => postMessage(await answer(work, data)));
}
